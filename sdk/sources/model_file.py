"""A trained model as a file of plain arrays. Nothing in it can run: numpy is told to refuse pickles."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Self
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np
from attrs import frozen

from ..core.arrays import Bools, Keys
from ..core.codec import from_json, to_json
from ..core.errors import DefinitionError
from ..learning.combiner import Chances, Combiner
from ..learning.features import FeatureSpace, Projection, content_keys
from ..learning.inputs import Advice, Inputs, Matrix, Questions
from ..learning.model import Examples, Scorer
from ..learning.ridge import Ridge
from ..learning.trained import Trained
from .reading import FieldLayout

FORMAT = 2


@frozen(kw_only=True)
class Card(FieldLayout):
    """What a model reads and answers, and what it was trained on."""

    format: int = 1
    schema: str
    labels: tuple[str, ...]
    several: bool
    """Whether an item may have any number of the labels."""
    embedding: str | None = None
    from_endpoint: bool = False
    """Whether the embedding is a server's. Its address is not stored."""
    image_embedding: str | None = None
    examples: dict[str, int]
    """How many, by origin."""
    agreement: float = 0.0
    """The share of labels that it gets right when they are held out: of all items, as dev estimates it."""
    agreement_sample: int = 0
    """How many random labels that estimate is worth. 0 if dev has too few: `agreement` is then of the examples."""


@frozen(kw_only=True, eq=False)
class SavedModel:
    """The learner's model, outside its study.

    For an item that it was trained on, it gives the answer of a fit that left the item out. Otherwise it would look
    perfect on the dev sample, and the threshold chosen there would fail its test.
    """

    space: FeatureSpace
    scorer: Scorer
    combiner: Combiner
    seen: Keys
    held_out: Matrix

    @classmethod
    def fit(cls, space: FeatureSpace, questions: Questions, examples: Examples) -> tuple[Self, Bools]:
        """The model, and whether it gets each example right when that is held out."""
        scorer, held_out = Scorer.fit(questions, examples)
        combiner = Combiner.prior((), questions.shape[1]).fitted(held_out, (), examples.options)
        is_right = (combiner.chances(held_out, ()).best()[0] == examples.options).all(axis=1)
        seen, first = np.unique(examples.keys, return_index=True)
        model = cls(space=space, scorer=scorer, combiner=combiner, seen=seen, held_out=held_out[first])
        return model, is_right

    @classmethod
    def as_trained(cls, space: FeatureSpace, trained: Trained) -> Self:
        """A learner's own fit, which needs the other sources' answers."""
        seen, first = np.unique(trained.examples.keys, return_index=True)
        held_out = trained.held_out[first]
        return cls(space=space, scorer=trained.scorer, combiner=trained.combiner, seen=seen, held_out=held_out)

    def chances(
        self, inputs: Inputs, advice: Sequence[Advice] = (), complete: int = 0, always: int | None = None
    ) -> Chances:
        """The first `complete` of the other sources answer every item. `always` gets a probability in any case."""
        scores, keys = self.scorer.scores(self.space.transform(inputs), advice[:complete]), content_keys(inputs)
        at = np.searchsorted(self.seen, keys).clip(max=len(self.seen) - 1)
        is_seen = self.seen[at] == keys
        scores[is_seen] = self.held_out[at[is_seen]]
        return self.combiner.chances(scores, advice, always)

    def save(self, path: Path, card: Card) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.part")
        with draft.open("wb") as file:
            self.write(file, card)
        os.replace(draft, path)

    def write(self, file: BinaryIO, card: Card) -> None:
        ridge = self.scorer.ridge
        arrays: dict[str, Any] = {"card": to_json(card), "seen": self.seen, "held_out": self.held_out}
        arrays |= {"terms": self.space.terms, "idf": self.space.idf, "combiner": self.combiner.weights}
        arrays |= {name: getattr(ridge, name) for name in ("word_weights", "bias", "coefficients", "mix")}
        for block, (projection, examples) in enumerate(zip(self.space.projections, ridge.examples, strict=True)):
            arrays |= {f"mean{block}": projection.mean, f"matrix{block}": projection.matrix, f"block{block}": examples}
        np.savez_compressed(file, quantiles=self.combiner.quantiles, **arrays)

    @classmethod
    def of(cls, card: Card, arrays: Mapping[str, Any]) -> Self:
        blocks = range(len(arrays["mix"]) - 1)
        projections = tuple(Projection(arrays[f"mean{block}"], arrays[f"matrix{block}"]) for block in blocks)
        examples = tuple(arrays[f"block{block}"] for block in blocks)
        ridge = Ridge(arrays["word_weights"], arrays["bias"], examples, arrays["coefficients"], arrays["mix"])
        return cls(
            space=FeatureSpace(arrays["terms"], arrays["idf"], projections),
            scorer=Scorer(Questions(card.labels, card.several), ridge),
            combiner=Combiner(arrays["combiner"], arrays.get("quantiles", np.zeros((0, 0)))),
            seen=arrays["seen"],
            held_out=arrays["held_out"],
        )


@contextmanager
def opened(path: Path) -> Iterator[tuple[Card, Mapping[str, Any]]]:
    """A model file's card and arrays. Whatever goes wrong in using them means that the file is damaged."""
    try:
        with np.load(path, allow_pickle=False) as file:
            arrays = dict(file)
        card = from_json(str(arrays.pop("card")), Card)
        if card.format <= FORMAT:
            yield card, arrays
            return
    except FileNotFoundError:
        raise DefinitionError(f"there is no model {path}; train it with `labelproof distill`") from None
    except (OSError, EOFError, ValueError, TypeError, KeyError, BadZipFile, ZlibError, ExceptionGroup) as error:
        raise DefinitionError(f"{path} is damaged, or is not a model from `labelproof distill`") from error
    raise DefinitionError(f"{path} is from a later release of labelproof; upgrade, or distill it again")
