"""A trained model in a file, as a cheap first tier: one distilled from a study's labels, or its saved learner."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from attrs import asdict, evolve, field, frozen

from ..core.definition import MEDIA_KINDS, FieldKind, Schema, Tier, insist
from ..core.engine import Engine
from ..core.errors import ConflictError, DefinitionError, NotFoundError
from ..core.media import Media
from ..core.records import Item
from ..core.source import Outcomes, Pace, Task
from ..schemas import Choice, MultiChoice, plain
from .base import names
from .learner import Embedded

if TYPE_CHECKING:
    from ..core.arrays import Bools
    from ..learning.combiner import Chances
    from ..learning.trained import Trained
    from .model_file import Card
    from .trainee import Trainee

MIN_EXAMPLES = 20


@frozen(eq=False)
class Distilled(Embedded):
    """The model that `distill` or `save_learner` stored at `path`. It answers the schema that it was trained on."""

    kind: ClassVar[str] = "distilled"
    pace: ClassVar[Pace] = Pace(batch_size=2_000)

    path: Path = field(converter=Path)
    embedding: str | None = field(default=None, kw_only=True)
    """Where the encoder that it was trained with is now, if that was a folder and has moved."""

    @property
    def card(self) -> "Card":
        """What the model reads and answers, and what it was trained on."""
        from .model_file import opened  # which brings numpy

        with opened(self.path) as (card, _):
            return card

    def tier(self, schema: Schema, fields: Mapping[str, FieldKind]) -> Tier | None:
        card, family = self.card, plain(schema)
        if schema.name not in (self.schemas or (card.schema,)):
            return None
        fits = isinstance(family, MultiChoice if card.several else Choice) and set(card.labels) == set(family.labels)
        self._insist(fits, f"{self.path} was trained for other labels than {schema.name!r} has; distill it again")
        for name in (*card.texts, *card.numbers, *card.images):
            self._insist(name in fields, f"{self.path} reads {name!r}, which is not among the study's `fields`")
        self._insist(self.base_url or not card.from_endpoint, f"set base_url to a server that has {card.embedding}")
        weights = sha256(self.path.read_bytes()).hexdigest()
        trained = ", ".join(f"{count} {origin}" for origin, count in card.examples.items())
        return self._tier(schema, weights, details={"sha256": weights, "trained on": trained})

    def predict(self, items: Sequence[Item], task: Task) -> Outcomes:
        from ..learning.inputs import Questions
        from .trainee import outcomes_of

        if self.name not in task.memory:
            task.memory[self.name] = self._load(task.media)
        card, chances = task.memory[self.name]
        outcomes = outcomes_of(Questions(card.labels, card.several), chances(items))
        if card.several:  # the schema may list its labels in another order
            outcomes.values = list(map(task.schema.parse, outcomes.values))
        return outcomes

    def _load(self, media: Media) -> tuple["Card", Callable[[Sequence[Item]], "Chances"]]:
        from .linear import LinearModel
        from .model_file import SavedModel, opened

        with opened(self.path) as (card, arrays):
            if card.format == 1:
                return card, LinearModel(card=card, **arrays).chances
            model = SavedModel.of(card, arrays)
        reader = self._reader(card, media, card.embedding and (self.embedding or card.embedding), card.image_embedding)
        return card, lambda items: model.chances(reader.read(items))


def distill(
    engine: Engine,
    path: Path,
    *,
    schema: str | None = None,
    features: str | Iterable[str] = (),
    machine: bool = False,
) -> Distilled:
    """Train on people's labels, and with `machine` on certified ones too; never on a test or audit item.

    `features` names fields: text and traces are read as text, and `data` as a number or a list of numbers. By default
    the model reads every text and trace field.
    """
    import numpy as np

    from ..learning.features import FeatureSpace, content_keys
    from ..learning.model import Examples
    from .model_file import FORMAT, Card, SavedModel
    from .reading import FeatureReader, FieldLayout
    from .trainee import questions_of

    if (definition := engine.definition()) is None:
        raise NotFoundError("the study has no labels to learn from yet; run it first")
    family = plain(definition.schema(schema))
    if not isinstance(family, Choice | MultiChoice):
        raise DefinitionError(f"a distilled model picks labels from a list, so it cannot answer {family.name!r}")
    fields = _chosen_fields(names(features), definition.fields)
    _check_replaceable(path)
    labelled = sorted(engine.examples(family.name, dev_only=False, machine=machine), key=lambda e: e.item_id)
    if len(labelled) < MIN_EXAMPLES:
        raise ConflictError(
            f"distilling needs {MIN_EXAMPLES} labels outside the test sample; there are {len(labelled)}"
        )
    questions, items = questions_of(family), [example.item for example in labelled]
    options = questions.encode([example.value for example in labelled])
    if (options == options[0]).all():
        raise ConflictError(f"all {len(labelled)} examples have the same label, so there is nothing to learn yet")
    layout = FieldLayout.of(fields, items)
    inputs = FeatureReader(layout=layout, media=Media(Path())).read(items)
    space = FeatureSpace.fit(inputs)
    examples = Examples(
        features=space.transform(inputs), keys=content_keys(inputs), options=options, noise=np.ones(len(items))
    )
    model, is_right = SavedModel.fit(space, questions, examples)
    card = Card(
        **asdict(layout, recurse=False),
        format=FORMAT,
        schema=family.name,
        labels=questions.labels,
        several=questions.several,
        examples=dict(sorted(Counter(example.origin for example in labelled).items())),
    )
    model.save(path, _with_agreement(card, engine, [example.item_id for example in labelled], is_right))
    return Distilled(path.stem, path)


def save_learner(engine: Engine, trainee: "Trainee", trained: "Trained", path: Path) -> Distilled:
    """Store a learner as it stands. The saved model keeps what other sources taught it, and needs none of them."""
    from .model_file import FORMAT, Card, SavedModel
    from .trainee import in_pages

    _check_replaceable(path)
    learner, layout, examples = trainee.learner, trainee.reader.layout, evolve(trained.examples, advice=())
    model, is_right = SavedModel.fit(trainee.space, trainee.questions, examples)

    def located(name: str | None) -> str | None:
        return str((learner.folder / name).resolve()) if name and (learner.folder / name).is_dir() else name

    people = len(trained.training.labelled)
    origins = {"dev": people, "machine": len(examples.options) - people}
    card = Card(
        **asdict(layout, recurse=False),
        format=FORMAT,
        schema=trained.training.schema,
        labels=trainee.questions.labels,
        several=trainee.questions.several,
        embedding=located(learner.text_model(layout)),
        from_endpoint=bool(learner.base_url and learner.text_model(layout)),
        image_embedding=located(learner.image_embedding) if layout.images else None,
        examples={origin: count for origin, count in origins.items() if count},
    )
    ids = [item_id for page in in_pages(trained.training.labelled) for item_id in engine.items_at(page).ids]
    model.save(path, _with_agreement(card, engine, ids, is_right[:people]))
    return Distilled(
        path.stem, path, base_url=learner.base_url, api_key=learner.api_key, api_key_env=learner.api_key_env
    )


def _with_agreement(card: "Card", engine: Engine, ids: Sequence[str], is_right: "Bools") -> "Card":
    """People mostly label the hardest items, so only dev's weights make their labels stand for all items."""
    import numpy as np

    dev = engine.dev(card.schema)
    # An item that was chosen outright has the weight 1, and the drawn ones already stand for it.
    stands_for = {item_id: weight for item_id, weight in zip(dev.ids, dev.weights, strict=True) if weight > 1}
    weights = np.array([stands_for.get(item_id, 0.0) for item_id in ids])
    sample = round(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0  # Kish's effective sample size
    if sample < MIN_EXAMPLES:
        return evolve(card, agreement=float(is_right.mean()))
    return evolve(card, agreement=float(np.average(is_right, weights=weights)), agreement_sample=sample)


def _chosen_fields(given: Sequence[str], fields: Mapping[str, FieldKind]) -> dict[str, FieldKind]:
    usable = [name for name, kind in fields.items() if kind not in MEDIA_KINDS]
    for name in given:
        insist(name in usable, f"feature {name!r} must be a text, trace or data field; the study has: {usable}")
    chosen = given or [name for name in usable if fields[name] != "data"]
    insist(chosen, "the study has no text to learn from; name `features` that hold numbers, such as an embedding")
    return {name: fields[name] for name in chosen}


def _check_replaceable(path: Path) -> None:
    try:
        if path.exists():
            _ = Distilled("earlier", path).card
    except DefinitionError as error:
        raise ConflictError(f"{path} exists and is no distilled model, so it was kept; name another file") from error
