"""One schema's facts as arrays by position: all that the planner reads.

An engine builds a State from its store (facts.py), and a simulation builds one from arrays. Either then calls
`contracts.driver.advance`, keeps what it appended to `state.journal`, and acts on the Decision.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
from attrs import define, field, frozen
from numpy.typing import ArrayLike

from ..core.arrays import Bools, Floats, Ints, Keys
from ..core.definition import Contract, Definition, Schema, Value
from ..core.evidence import Exclusion
from ..core.team import PersonReport
from .answered import Answered
from .journal import DevDrawn, Journal, Round, SetAside
from .opinions import Opinions
from .pins import RetiredSpan, Sources, active_pins, retired_spans, source_versions
from .predicted import ItemProbabilities, resized
from .random_keys import random_keys
from .ranking import NEVER, Ranking, TierAnswers, TierRule
from .shared_answers import Sharing
from .twins import Twins

Mode: TypeAlias = Literal["hold", "auto", "certify", "retest"]
"""`hold` decides nothing new; `auto` tests complete samples; `certify` and `retest` test what is in."""
_SHARED_BY_TWINS = (("overlap",), ("review",))
"""The streams that decide how many people label an item. Twins' label must not depend on which of them is drawn."""


@frozen(eq=False)
class Corpus:
    hashes: Keys
    """A hash of each item's id, from which its random keys follow."""
    live: Bools
    previous: Ints
    """The position of the item's earlier version, or -1."""
    groups: dict[str, Sequence[str]] = field(factory=dict)
    """The columns that contracts name in `by`."""
    twins: Twins | None = None


@frozen(kw_only=True, eq=False)
class People:
    """How far people are with each item."""

    given: Ints
    """Blind labels, each by another person."""
    skipped: Ints
    """Requests that everyone skipped, or whose item was removed first."""
    open: Ints
    """Open calibration requests."""
    tied: Bools
    """The blind labels have no majority."""
    labelled: Bools
    """It has a person's label of any kind, which replaces the machine's."""
    read: Bools
    """Its blind label has been read out beside the machine's."""
    shared: Bools
    """It was asked for through a twin. Its label may come out of turn, so it never says how far people have got."""
    skipped_requests: int = 0
    """The sum of `skipped`, without the twins that were skipped with another item."""

    @classmethod
    def none(cls, size: int) -> "People":
        given, skipped, opened = (np.zeros(size, np.int64) for _ in range(3))
        tied, labelled, read, shared = (np.zeros(size, bool) for _ in range(4))
        return cls(given=given, skipped=skipped, open=opened, tied=tied, labelled=labelled, read=read, shared=shared)

    def in_turn(self, positions: Ints, is_waiting: Bools, placed: int) -> Bools:
        """Which of these drawn items, in the order asked, a running count may take in.

        A label from a twin is in at once, so one common text would make up the first answers. Each therefore waits
        for the nearest item before it that people were asked themselves. A twin's prediction is in at once too, so
        it must be among the first `placed` positions, which the cascade has answered in full.
        """
        shared = self.shared[positions]
        asked = np.maximum.accumulate(np.where(shared, -1, np.arange(len(positions))))
        return np.asarray(~shared | (((asked < 0) | ~is_waiting[asked]) & (positions < placed)))


@define(kw_only=True, eq=False)
class Team:
    """The people of a stored study, as review sees them. A simulation's people never err, so it has none."""

    answered: Answered
    opinions: Opinions
    exclusions: Sequence[Exclusion]
    waiting: Bools
    """The item waits for another opinion, if it is sampled."""
    reports: Sequence[PersonReport] = ()

    @property
    def doubted(self) -> frozenset[str]:
        """Those whose answers need another person's. It is nobody, if there is nobody else."""
        present = [person for person in self.reports if not person.excluded]
        names = frozenset(person.name for person in present if person.doubted)
        return names if len(names) < len(present) else frozenset()


class Values(Protocol):
    """The labels themselves, looked up for sampled items only."""

    def losses(self, tiers: Ints, positions: Ints) -> Floats:
        """Each item's loss at its tier against people's blind label.

        NaN if people's is missing, tied or not comparable; otherwise 1 if the tier is -1 or abstained. An edit made
        after seeing the machine's answer can raise a loss, and never lowers one.
        """

    def machine(self, tier: int, position: int) -> Value | None: ...

    def probabilities(self, tier: int, positions: Ints) -> Iterable[ItemProbabilities]:
        """The tier's class probabilities, in no fixed order. Items without any are left out."""

    def human(self, position: int) -> Value | None:
        """People's blind labels made one, after review if that is on; None if there is none, or a tie."""

    def unreviewed(self, position: int) -> Value | None:
        """As `human`, without second opinions. Those lean towards the machine, which would bias an estimate."""

    def final(self, position: int) -> Value | None:
        """The label that people gave last, blind or not."""

    def votes(self, position: int) -> dict[str, Value]:
        """Each person's blind label, in the order assigned. Second opinions are not among them."""

    def loss(self, a: Value, b: Value) -> float | None:
        """The schema's loss. Always ask here: it may be the user's own, which only a client computes."""

    def distinct(self) -> Sequence[Value]:
        """The machine's values by `TierAnswers.label` code."""


@frozen(eq=False)
class Kept:
    """The answers that earlier cascades gave to the items that are pinned to them. Tier t is each one's t-th."""

    spans: Sequence[RetiredSpan]
    holds: Bools
    tiers: tuple[TierAnswers, ...]
    values: Values

    @classmethod
    def of(cls, spans: Sequence[RetiredSpan], size: int, tiers: tuple[TierAnswers, ...], values: Values) -> "Kept":
        holds = np.zeros(size, bool)
        for start, end, _ in spans:
            holds[start:end] = True
        return cls(spans, holds, tiers, values)

    def sources_at(self, position: int) -> Sources:
        return self.spans[bisect_right(self.spans, position, key=lambda span: span[0]) - 1][2]


@frozen
class MachineLabel:
    value: Value | None
    source: str
    version: str
    confidence: float


@define(kw_only=True, eq=False, slots=False)
class State:
    definition: Definition
    schema: Schema
    seed: int
    corpus: Corpus
    tiers: tuple[TierAnswers, ...]
    prices: tuple[float, ...]
    cascade: str
    """A digest that changes whenever a tier's answers may have."""
    revisions: tuple[int, ...] = ()
    """How often each tier's recorded answers have changed."""
    people: People
    values: Values
    team: Team | None = None
    sharing: Sharing | None = None
    """Set if some items are twins, and this schema shares labels between them."""
    kept: Kept | None = None
    journal: Journal
    budget_left: int | None = None
    """How many requests the budget lets this schema have open."""
    held_from: int | None = None
    """No test may take the items from this position on: a kind that narrows has yet to finish with them."""
    profiles: dict[str, dict[str, str]] = field(factory=dict)
    """Each annotator's answers to the study's questions."""
    is_revealed: bool = False
    """Whether any schema's labels have been read item by item."""
    watched: bool = True
    """Whether anyone reads the status. A simulation needs no early forecasts."""

    memo: dict[object, Any] = field(factory=dict)
    """What earlier passes worked out from facts that never change. Values are replaced, and never changed in place."""
    updates: Ints | None = None
    """By position, if an engine keeps the memo: a count that rises with each answer and each prediction."""
    batches_since: Callable[[int], int] = lambda position: 0
    """In how many batches the items from a position on were added, counting up to ten. It only ever words a note."""
    labelled_on: Callable[[int], str] = lambda position: ""
    """The day on which people first labelled an item, where that is known. It only ever words a sentence."""

    def __len__(self) -> int:
        return len(self.corpus.hashes)

    @property
    def contracts(self) -> tuple[Contract, ...]:
        return self.definition.contracts_on(self.schema.name)

    @property
    def is_gated(self) -> bool:
        """Whether a test decides which machine labels are accepted."""
        return any(contract.gates for contract in self.contracts)

    @property
    def sources(self) -> list[str]:
        """The tiers' names."""
        return [tier.name for tier in self.definition.tiers.get(self.schema.name, ())]

    @property
    def default_ranking(self) -> Ranking:
        """Until a contract chooses one: by confidence, and an item stops at the first tier above the floor, if any."""
        floor = self.definition.confidence_floor(self.schema)
        return Ranking(tiers=(TierRule(stop=(-floor if floor else NEVER,)),) * len(self.tiers), floor=floor)

    def count_by_source(self, tiers: Ints) -> dict[str, int]:
        return dict(zip(self.sources, np.bincount(tiers, minlength=len(self.tiers)).tolist(), strict=True))

    def random_keys(self, *stream: object) -> Floats:
        """Each item's uniform random number in one of this schema's independent streams."""
        keys: Floats = self.memo.get(("keys", stream), np.zeros(0))
        if len(keys) < len(self):
            hashes = self.corpus.hashes[len(keys) :]
            if self.sharing and stream in _SHARED_BY_TWINS:
                hashes = self.corpus.hashes[self.sharing.twins.original_of(np.arange(len(keys), len(self)))]
            later = random_keys(hashes, self.seed, self.definition.draw_name(self.schema.name), *stream)
            keys = self.memo["keys", stream] = np.concatenate([keys, later])
        return keys

    def sample_keys(self, *stream: object) -> Floats:
        """As `random_keys`, for a sample that is tested: never those of another schema's that has been read."""
        draws = [entry.draw for entry in self.journal.epoch.all(Round) if entry.draw]
        return self.random_keys(*stream, *draws[-1:])

    def one_of_each(self, positions: Ints) -> Ints:
        """These items, with only the first of those that share their labels."""
        return self.sharing.twins.one_of_each(positions) if self.sharing else positions

    @property
    def source_versions(self) -> Sources:
        tiers = self.definition.tiers.get(self.schema.name, ())
        return source_versions(tiers, self.revisions or [0] * len(tiers))

    def pinned_to(self, sources: Sources) -> "State":
        """This state with the answers of the cascade that some items are pinned to. It is right for those alone."""
        if self.kept is None or sources == self.source_versions:
            return self
        view = copy(self)
        view.tiers, view.values = self.kept.tiers[: len(sources)], self.kept.values
        view.updates = None  # they are the present cascade's
        return view

    def delivered_losses(self, tiers: Ints, positions: Ints) -> Floats:
        """As `Values.losses`, of the cascade that each item is pinned to."""
        if self.kept is None:
            return self.values.losses(tiers, positions)
        losses, held = np.zeros(len(positions)), self.kept.holds[positions]
        losses[held] = self.kept.values.losses(tiers[held], positions[held])
        losses[~held] = self.values.losses(tiers[~held], positions[~held])
        return losses

    def machine_label(self, tier: int, position: int) -> MachineLabel:
        """A tier's answer to an item, in the cascade that the item is pinned to."""
        kept = self.kept if self.kept and self.kept.holds[position] else None
        source = kept.sources_at(position)[tier] if kept else self.definition.tiers[self.schema.name][tier]
        answers = kept or self
        confidence = float(answers.tiers[tier].confidence[position])
        return MachineLabel(answers.values.machine(tier, position), source.name, source.version, confidence)

    def count_labels(self, accepted: Ints) -> dict[str, int]:
        """By source: the machine labels of these tiers, given for each position as in `Decision.accepted`."""
        counts, current = dict.fromkeys(self.sources, 0), accepted.copy()
        spans = retired_spans(active_pins(self.journal), len(self), self.source_versions) if self.kept else []
        for start, end, sources in spans:
            found = np.bincount(accepted[start:end] + 1, minlength=len(sources) + 1)[1:].tolist()
            counts |= {s.name: counts.get(s.name, 0) + n for s, n in zip(sources, found, strict=True) if n}
            current[start:end] = -1
        return counts | {name: counts[name] + n for name, n in self.count_by_source(current[current >= 0]).items()}

    @property
    def declared(self) -> tuple[int, ...]:
        """The positions of the labels that the user declared to be a random sample, as the epoch began."""
        return self.journal.epoch.all(Round)[0].declared

    @property
    def test_keys(self) -> Floats:
        """A test sample is the items outside dev with the lowest of these keys, so all contracts share its labels.

        The keys depend on the items that a learner chose, so that nobody can choose those with the sample in view.
        """
        epoch = self.journal.epoch
        first, chosen = epoch.all(Round)[0], [e.positions for e in epoch.all(DevDrawn) if e.cause == "learning"]
        salt = [int(self.corpus.hashes[np.concatenate(chosen)].sum())] if chosen else []
        own = self.sample_keys("cert", first.epoch, *map(str, salt))
        if not first.declared:
            return own
        share = len(first.declared) / (first.population - first.removed)
        declared, own = list(first.declared), own.copy()
        drawn = own[declared] * share
        own[: first.population] = share + own[: first.population] * (1 - share)
        own[declared] = drawn
        return own

    @property
    def dev(self) -> Bools:
        """Dev is drawn without regard to the test sample: an item drawn for both is dev."""
        return resized(self._listed(DevDrawn) > 0, len(self))

    @property
    def dev_probability(self) -> Floats:
        return resized(self._listed(DevDrawn), len(self))

    @property
    def aside(self) -> Bools:
        return resized(self._listed(SetAside) > 0, len(self))

    def _listed(self, kind: type[DevDrawn | SetAside]) -> Floats:
        """Up to the last item that this epoch's entries of a kind list: its probability, or 0 if they do not."""

        def column() -> Floats:
            entries: Sequence[DevDrawn | SetAside] = self.journal.epoch.all(kind)
            listed = np.zeros(1 + max((max(entry.positions, default=-1) for entry in entries), default=-1))
            for entry in entries:
                chances = entry.probabilities if isinstance(entry, DevDrawn) else 1.0
                listed[list(entry.positions)] = np.maximum(chances, 1e-12)
            return listed

        return self.journal.kept(("listed", kind), column)

    def lacking(self, positions: Ints) -> Ints:
        """How many more answers each sampled item needs now: its first ones, then a second opinion if one is due."""
        votes = self.lacking_votes(positions)
        return np.maximum(votes, self.team.waiting[positions]) if self.team else votes

    def lacking_votes(self, positions: Ints, people: ArrayLike = 1) -> Ints:
        """How many more blind labels each sampled item needs, to have those of so many people.

        `humans.overlap` applies, and a tie goes to one more person. Once everyone has skipped an item, nobody is left.
        """
        given, tied = self.people.given[positions], self.people.tied[positions]
        wanted = np.maximum(np.maximum(people, self.crowd(positions)), (given + 1) * tied)
        is_askable = self.corpus.live[positions] & (self.people.skipped[positions] == 0)
        return np.asarray(np.maximum(wanted - given, 0) * is_askable)

    def crowd(self, positions: Ints) -> Ints:
        """How many people `humans.overlap` gives these sampled items, by their random keys."""
        humans = self.definition.humans
        if not humans.overlap:
            return np.ones(len(positions), np.int64)
        return np.where(self.random_keys("overlap")[positions] < humans.overlap, humans.overlap_k, 1)


def lowest(values: Floats, count: int) -> Ints:
    """The indices of the `count` lowest values, lowest first."""
    if count <= 0:
        return np.zeros(0, np.int64)
    some = np.argpartition(values, count)[:count] if count < len(values) else np.arange(len(values))
    return some[np.argsort(values[some], kind="stable")]
