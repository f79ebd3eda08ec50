"""A study's frozen learner inside a policy, where it answers as it does in the study."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from io import BytesIO
from typing import TYPE_CHECKING

import numpy as np
from attrs import asdict, frozen

from ..core.codec import from_json
from ..core.media import Media
from ..core.records import Item, Predictions
from ..core.source import Outcomes
from ..sources import Learner

if TYPE_CHECKING:  # they bring scipy, which a policy without a learner never needs
    from ..learning.trained import Trained
    from ..sources.trainee import Trainee


@frozen(kw_only=True)
class SavedLearner:
    """Unlike the model of `save_learner`, it reads the answers of the sources before it."""

    model: str
    """A model file, in base64."""
    find: int | None
    """The label that always gets a probability."""
    right: list[list[bool]] | None
    """For a scale with a tolerance: whether each label will do for each true one."""

    @classmethod
    def of(cls, trainee: "Trainee", trained: "Trained") -> "SavedLearner":
        from ..sources.model_file import FORMAT, Card, SavedModel

        questions, right, file = trainee.questions, trained.setting.right, BytesIO()
        card = Card(
            **asdict(trainee.reader.layout, recurse=False),
            format=FORMAT,
            schema=trained.training.schema,
            labels=questions.labels,
            several=questions.several,
            examples={},
        )
        SavedModel.as_trained(trainee.space, trained).write(file, card)
        model = b64encode(file.getvalue()).decode()
        return cls(model=model, find=trained.always_listed, right=None if right is None else right.tolist())


class LoadedLearner:
    """`learner` is the cascade's own, which knows where its encoders are."""

    def __init__(self, saved: SavedLearner, learner: Learner, media: Media) -> None:
        from ..sources.model_file import Card, SavedModel

        with np.load(BytesIO(b64decode(saved.model)), allow_pickle=False) as file:
            arrays = dict(file)
        card = from_json(str(arrays.pop("card")), Card)
        self._model, self._reader = SavedModel.of(card, arrays), learner.reader(card, media)
        self._find, self._right = saved.find, None if saved.right is None else np.array(saved.right)

    def answer(self, rows: Sequence[int], items: Sequence[Item], earlier: Sequence[Sequence[Predictions]]) -> Outcomes:
        """`earlier` has the answers of each source before it, by row. Those after it have given none."""
        from ..sources.trainee import advice_of, outcomes_of

        questions, later = self._model.scorer.questions, len(self._model.combiner.quantiles) - len(earlier)
        advice = [advice_of(questions, np.array(rows), given) for given in (*earlier, *[()] * later)]
        chances = self._model.chances(self._reader.read(items), advice, min(1, len(earlier)), self._find)
        return outcomes_of(questions, chances, self._right)
