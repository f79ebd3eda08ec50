"""A study's rule as a small file, for a service that labels items with no store."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np
import orjson
from attrs import evolve, field, frozen
from cattrs import transform_error

from .. import __version__, contracts, schemas  # noqa: F401  (their kinds must be known before a definition is read)
from ..cascade import Cascade
from ..cascade.direct import DirectCalls
from ..core.codec import from_data, to_data
from ..core.definition import Definition, Schema, Tier
from ..core.engine import Engine
from ..core.errors import ConflictError, InputError, SourceError
from ..core.learning import LEARNER, learner_index
from ..core.media import Media
from ..core.records import Label, Predictions, Results, WorkPage
from ..core.source import visible
from ..files.items import read_items
from ..planning.predicted import Predicted, PredictionBlock
from ..planning.random_keys import id_hashes, random_keys
from ..planning.standing_rule import StandingRule
from ..sources import Learner
from .learner import LoadedLearner, SavedLearner

if TYPE_CHECKING:
    from ..cascade.training import Trainer

FORMAT = 1
NOTICE = (
    "Labels that a policy gives carry no claim: nothing audits them. Only labels that the study monitors are certified."
)


@frozen(kw_only=True)
class PolicyFile:
    """It holds no item, label, prompt, key or seed. A learner's weights are in it, and reflect its examples."""

    format: int = FORMAT
    notice: str = NOTICE
    software: str = f"labelproof {__version__}"
    study: str
    definition: Definition
    """The schemas, the fields, and each source's name and version."""
    rules: dict[str, StandingRule]
    learners: dict[str, SavedLearner] = field(factory=dict)

    @classmethod
    def of(cls, engine: Engine, trainer: Callable[[str], "Trainer"]) -> "PolicyFile":
        found, stored = engine.rules(), engine.definition()
        assert stored is not None
        if not (rules := {name: from_data(rule, StandingRule) for name, rule in found.items() if rule["tables"]}):
            raise ConflictError("the study has no rule that accepts labels now, so no policy; see its status")
        learning = (name for name in rules if learner_index(stored.tiers[name]) is not None)
        learners = {name: SavedLearner.of(*trainer(name).as_it_stands()) for name in learning}
        tiers = {name: tuple(map(_bare, tiers)) for name, tiers in stored.tiers.items()}
        definition = Definition(schemas=stored.schemas, tiers=tiers, fields=stored.fields)
        return cls(study=engine.status().name, definition=definition, rules=rules, learners=learners)

    @classmethod
    def read(cls, path: Path) -> "PolicyFile":
        try:
            data = orjson.loads(path.read_text("utf-8-sig"))
            if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] > FORMAT:
                raise InputError(f"{path} was written by a newer labelproof; upgrade to load it")
            return from_data(data, cls)
        except (ValueError, TypeError, LookupError, AttributeError, ExceptionGroup) as error:
            if isinstance(error, InputError):
                raise
            cause = transform_error(error)[0] if isinstance(error, ExceptionGroup) else error
            raise InputError(f"{path} is not a policy that `Study.policy` wrote: {cause}") from error

    def write(self, path: Path) -> None:
        """A service that loads it meanwhile reads the old file or the new one, and never a part."""
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f"{path.name}.partial")
        partial.write_bytes(orjson.dumps(to_data(self), option=orjson.OPT_APPEND_NEWLINE))
        partial.replace(path)


class Policy:
    """The rule that `Study.policy` saved, beside the cascade that it was made for.

    Its labels are `accepted_uncertified`, and carry no claim: only labels that the study monitors do. It raises
    ConflictError if the cascade's sources are of other versions than the study's were.
    """

    def __init__(
        self, path: str | PathLike[str], cascade: Cascade, *, media: str | PathLike[str] | None = None
    ) -> None:
        if not isinstance(cascade, Cascade):
            raise InputError("give the sources as Policy(path, Cascade(cheap, costly))")
        file = PolicyFile.read(Path(path))
        self._rules, self._media = file.rules, Media(Path(media or "."))
        tiers = cascade.tiers(file.definition.schemas, file.definition.fields)
        for schema in file.rules:
            _check_versions(path, file.definition.tiers.get(schema, ()), map(_bare, tiers.get(schema, ())))
        self._definition = evolve(file.definition, tiers=tiers)
        self._calls = DirectCalls(cascade, self._definition, self._media)
        self._learners = {}
        for schema, saved in file.learners.items():
            learner = next(cascade.source(tier.name) for tier in tiers[schema] if tier.kind == LEARNER)
            assert isinstance(learner, Learner)
            try:
                self._learners[schema] = LoadedLearner(saved, learner, self._media)
            except (OSError, EOFError, ValueError, KeyError, BadZipFile, ZlibError) as error:
                raise InputError(f"the learner in {path} is damaged; save the policy again") from error

    def decide(self, items: Any, id: str = "id") -> list[Label]:
        """A label for each item and schema: `accepted_uncertified`, or `pending` if a person should give it.

        It calls only the tiers that an item reaches, and raises SourceError if a call fails for good.
        """
        data = [items] if isinstance(items, Mapping) else items
        labels: list[Label] = []
        for batch in read_items(data, id=id, fields=self._definition.fields, media=self._media):
            page = WorkPage(list(range(len(batch.ids))), batch.ids, batch.rows)
            columns = [self._decide(schema, page) for schema in self._definition.schemas]
            labels += [label for own in zip(*columns, strict=True) for label in own]
        return labels

    async def adecide(self, items: Any, id: str = "id") -> list[Label]:
        """As `decide`, without blocking the event loop."""
        return await asyncio.to_thread(self.decide, items, id)

    def close(self) -> None:
        self._calls.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _decide(self, schema: Schema, page: WorkPage) -> list[Label]:
        labels = [Label(item_id, schema.name, None, "pending", None) for item_id in page.ids]
        if (rule := self._rules.get(schema.name)) is None:
            return labels
        tiers, ties = self._definition.tiers[schema.name], random_keys(id_hashes(page.ids), 0, schema.name, "tie")
        predicted = Predicted.of(schema, len(ties), [()] * len(tiers))
        answers: list[list[Predictions]] = [[] for _ in tiers]
        for index, tier in enumerate(tiers):
            if rows := np.flatnonzero(rule.ranking.place(predicted.tiers, ties).wants == index).tolist():
                some = WorkPage(rows, [page.ids[row] for row in rows], [page.rows[row] for row in rows])
                answers[index] = self._answer(schema.name, tier, some, answers[:index])
                blocks = list(map(PredictionBlock.of, answers[index]))
                predicted = predicted.extended(len(ties), [blocks * (other is tier) for other in tiers])
        placement = rule.ranking.place(predicted.tiers, ties)
        for row in np.flatnonzero(rule.accepts_unaudited(placement)).tolist():
            index = int(placement.tier[row])
            source, confidence = (
                (tiers[index].name, tiers[index].version),
                float(predicted.tiers[index].confidence[row]),
            )
            value = predicted.value(index, row)
            labels[row] = Label(
                page.ids[row], schema.name, value, "accepted_uncertified", "machine", *source, confidence
            )
        return labels

    def _answer(
        self, schema: str, tier: Tier, page: WorkPage, earlier: Sequence[Sequence[Predictions]]
    ) -> list[Predictions]:
        """`earlier` has the answers of each tier before this one."""
        if tier.kind == LEARNER:
            rows = zip(page.ids, page.rows, strict=True)
            items = [visible(item_id, orjson.loads(row), self._definition.fields) for item_id, row in rows]
            found = self._learners[schema].answer(page.positions, items, earlier)
            columns: dict[str, Any] = {"values": found.values, "confidences": found.confidences}
            return [
                Predictions(schema=schema, source=tier.name, version=tier.version, positions=page.positions, **columns)
            ]
        sink = _Sink()
        if causes := self._calls.answer(cast(Engine, sink), schema, len(earlier), page):
            raise SourceError(f"source {tier.name!r}: {causes[0]}")
        return [given for given in sink.predictions if given.schema == schema]


class _Sink:
    """As much of an engine as a source's calls need. It keeps their answers, and has no cache."""

    def __init__(self) -> None:
        self.predictions: list[Predictions] = []

    def record(self, results: Results) -> None:
        self.predictions += results.predictions

    def replies(self, keys: Sequence[str]) -> dict[str, str]:
        return {}


def _bare(tier: Tier) -> Tier:
    """Without the suffix that a study gives a learner, or a function whose model file was replaced."""
    return Tier(name=tier.name, kind=tier.kind, version=tier.code_version)


def _check_versions(path: object, saved: Iterable[Tier], given: Iterable[Tier]) -> None:
    then, now = ([f"{tier.name} (version {tier.version})" for tier in tiers] for tiers in (saved, given))
    if then != now:
        raise ConflictError(
            f"{path} was made for the sources {', '.join(then)}, and this cascade has {', '.join(now) or 'none'}. "
            "Load it beside the study's own cascade, or run the study with this one and save its policy again"
        )
