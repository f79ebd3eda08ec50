"""The `Engine` protocol on a database. Each method is one transaction; the rules are in core/engine.py.

The modules that need numpy are imported where used, so that a status or an answer does not wait for them.
"""

import time
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import orjson
from sqlalchemy.exc import IntegrityError

from ..core.bulk import bulk
from ..core.codec import from_data, to_data
from ..core.definition import Definition, Schema
from ..core.errors import ConflictError, InputError, NotFoundError
from ..core.evidence import Evidence, Snapshot
from ..core.learning import Fit, Training
from ..core.records import (
    Added,
    Annotator,
    Answer,
    BatchJob,
    Call,
    Decisions,
    DevSet,
    Example,
    GivenUp,
    ItemBatch,
    LabelPage,
    MediaFile,
    Mistake,
    OutsideLabel,
    Predictions,
    Receipt,
    Request,
    Results,
    StoredAnswers,
    Todo,
    UnusedLabels,
    WorkPage,
)
from ..core.status import Status
from ..core.team import Dispute, TeamReport
from . import annotators, answers, calls, history, media, requests, worklist
from .define import seeded
from .driver import large_cache
from .ledger import PROMPT_ITEMS, Ledger
from .outside import store_labels
from .status import read_status
from .stored_study import StoredStudy, replan
from .summary import RULE, read_note


class LocalEngine(StoredStudy):
    """One study in a database, which several engines may share."""

    def definition(self) -> Definition | None:
        try:
            with self._ledger() as ledger:
                return ledger.definition
        except NotFoundError:
            return None

    def define(
        self, definition: Definition, rename: dict[str, str] | None = None, set_aside: bool = False
    ) -> list[UnusedLabels]:
        definition.check_sources()
        stored = self.definition()
        if stored and not rename and to_data(stored) == to_data(seeded(definition, stored)):
            return []
        try:
            return self._define(definition, rename or {}, set_aside)
        except IntegrityError:  # another process has just created the study
            return self._define(definition, rename or {}, set_aside)

    def add_items(self, batches: Iterable[ItemBatch], set_aside: bool = False) -> Added:
        from .items import add_items

        with self._ledger(write=True) as ledger, large_cache(ledger.connection):
            added = add_items(ledger, batches, set_aside)
            if added.edited or added.restored:
                replan(ledger, "hold")
            return added

    def imports(self, update: dict[str, str] | None = None) -> dict[str, str]:
        with self._ledger(write=bool(update)) as ledger:
            ledger.head.imports |= update or {}
            return ledger.head.imports

    def remove_items(self, ids: Sequence[str]) -> int:
        from .items import remove_items

        with self._ledger(write=True) as ledger:
            if removed := remove_items(ledger, ids):
                replan(ledger, "hold")
            return removed

    def advance(self, pilot: int | None = None) -> Todo:
        if pilot is not None and pilot < 1:
            raise InputError(f"a pilot needs at least 1 item, not {pilot}")
        with self._ledger(write=True) as ledger:
            head = ledger.head
            quiet = head.items > PROMPT_ITEMS and head.is_quiet
            is_time = head.plan_at is not None and head.plan_at <= time.time()
            if (quiet or head.is_planned) and head.pilot == pilot and not is_time:
                head.mark_plan_kept()
                return from_data(head.todo, Todo)
            return replan(ledger, "auto", pilot)

    def certify(self, retest: bool = False) -> Todo:
        with self._ledger(write=True) as ledger:
            if ledger.head.pilot is not None:
                raise ConflictError("a pilot has nothing to certify; run the study without a pilot first")
            ledger.head.certifying = "retest" if retest else "certify"
            return replan(ledger, "auto")

    def is_planning_due(self) -> bool:
        with self._ledger() as ledger:
            return ledger.head.due

    def decide(
        self, batch: ItemBatch, versions: dict[str, list[str]], offered: Sequence[Predictions] = ()
    ) -> Decisions:
        from .decisions import decide

        with self._ledger(write=True) as ledger:
            return decide(ledger, batch, versions, offered, partial(replan, ledger))

    def rules(self) -> dict[str, dict[str, Any]]:
        with self._current(reveal=False) as ledger:
            notes = {schema.name: read_note(ledger, schema.name, RULE) for schema in ledger.definition.schemas}
            return {schema: orjson.loads(note)["rule"] for schema, note in notes.items() if note}

    def catch_up(self) -> bool:
        """Plan if answers have arrived that are likely to change the plan, and say whether they had."""
        if not self.is_planning_due():
            return False
        with self._ledger(write=True) as ledger:
            if due := ledger.head.due:
                replan(ledger, "auto", ledger.head.pilot)
            return due

    def hold_items(self, annotator: str, page: str, limit: int) -> list[list[Request]]:
        with self._ledger(write=True) as ledger:
            return worklist.hold_items(ledger, annotators.Roster(ledger).name(annotator), page, limit)

    def close_page(self, annotator: str, page: str, held: Sequence[str]) -> None:
        with self._ledger(write=True) as ledger:
            worklist.close_page(ledger, annotators.Roster(ledger).name(annotator), page, held)

    def count_held(self) -> int:
        with self._ledger() as ledger:
            return worklist.count_held(ledger)

    def answered_items(self, annotator: str, before: int | None, limit: int) -> worklist.AnsweredItems:
        with self._ledger() as ledger:
            return worklist.answered_items(ledger, annotators.Roster(ledger).name(annotator), before, limit)

    def skip_reasons(self, limit: int = 20) -> dict[str, int]:
        """How often people gave each reason for a skip, the commonest first."""
        with self._ledger() as ledger:
            return answers.count_skip_reasons(ledger, limit)

    def changes(self, schema: str) -> list[str]:
        """The edits that began a schema's present round of tests, or came since, as sentences."""
        with self._ledger() as ledger:
            return history.changes_since_testing_began(ledger, schema)

    def lease(self, worker: str, seconds: float) -> str:
        with self._ledger(write=True) as ledger:
            head, now = ledger.head, time.time()
            if head.worker == worker or head.worker_until <= now:
                head.worker, head.worker_until = worker, now + seconds
            return head.worker

    def work(self, schema: str, tier: int, after: int = -1, limit: int = 10_000) -> WorkPage:
        from .predictions import work_page

        with self._ledger() as ledger:
            name, after = ledger.definition.schema(schema).name, min(max(after, -1), ledger.head.positions)
            return work_page(ledger, name, tier, after, limit)

    def items(self, after: int = -1, limit: int = 10_000) -> WorkPage:
        from .items import live_page

        with self._ledger() as ledger:
            return WorkPage(*live_page(ledger, after, limit))

    def training(self, schema: str) -> Training:
        from .training import training

        with self._ledger() as ledger:
            return training(ledger, ledger.definition.schema(schema))

    def record_fit(self, fit: Fit) -> None:
        from .training import store_fit

        with self._ledger(write=True) as ledger:
            store_fit(ledger, fit)

    def items_at(self, positions: Sequence[int]) -> WorkPage:
        from .training import items_at

        with self._ledger() as ledger:
            return items_at(ledger, positions)

    def advice(self, schema: str, positions: Sequence[int]) -> list[Predictions]:
        from .training import advice

        with self._ledger() as ledger:
            return advice(ledger, ledger.definition.schema(schema), positions)

    def record(self, results: Results) -> None:
        from .facts import store_losses
        from .planner import suspend
        from .predictions import store_predictions

        with self._ledger(write=True) as ledger:
            calls.store_calls(ledger, results.calls)
            for schema in {given.schema for given in results.predictions if store_predictions(ledger, given, results)}:
                suspend(ledger, schema)
            store_losses(ledger, results.losses)
            media.store_media(ledger, results.media)
            if results.halt or results.predictions:
                ledger.head.halt = to_data(results.halt)

    def replies(self, keys: Sequence[str]) -> dict[str, str]:
        with self._ledger() as ledger:
            return calls.replies(ledger, keys) if ledger.head.calls else {}

    def calls(self, offset: int = 0, limit: int = 1000) -> list[Call]:
        with self._ledger() as ledger:
            return calls.list_calls(ledger, offset, limit)

    def given_up(self) -> list[GivenUp]:
        from .given_up import list_given_up

        with self._ledger() as ledger:
            return list_given_up(ledger)

    def batch_jobs(self, store: BatchJob | None = None, remove: str | None = None) -> list[BatchJob]:
        with self._ledger(write=bool(store or remove)) as ledger:
            return calls.batch_jobs(ledger, store, remove)

    def missing_media(self, limit: int = 100) -> list[MediaFile]:
        with self._ledger() as ledger:
            return media.missing_media(ledger, limit)

    def media(self, request: str, field: str) -> MediaFile:
        with self._ledger() as ledger:
            return media.read_media(ledger, request, field)

    def item_media(self, item_id: str, field: str) -> MediaFile:
        with self._ledger() as ledger:
            return media.read_item_media(ledger, item_id, field)

    @bulk()
    def requests(
        self,
        annotator: str | None = None,
        limit: int | None = None,
        schema: str | None = None,
        after: str | None = None,
        hold: bool = False,
    ) -> list[Request]:
        with self._ledger(write=hold) as ledger:
            annotator = None if annotator is None else annotators.Roster(ledger).name(annotator)
            return requests.list_requests(ledger, annotator, limit, schema, after, hold)

    @bulk()
    def answer(self, given: Sequence[Answer], /) -> Receipt:
        with self._ledger(write=True) as ledger:
            return answers.store_answers(ledger, [given])[0]

    def add_labels(self, labels: Sequence[OutsideLabel], random_sample: bool = False) -> Receipt:
        from .declared import declare
        from .items import latest

        with self._ledger(write=True) as ledger:
            found = latest(ledger, [label.item_id for label in labels])
            receipt = store_labels(ledger, labels, found, random_sample)
            if random_sample and receipt.new:
                for schema in sorted({label.schema for label in labels}):
                    declare(ledger, schema, [found[x.item_id].position for x in labels if x.schema == schema])
                replan(ledger, "hold")
            return receipt

    def overrule(self, labels: Sequence[OutsideLabel], gold: bool = False) -> Receipt:
        from .team import overrule

        with self._ledger(write=True) as ledger:
            return overrule(ledger, labels, gold)

    def exclude_annotator(self, annotator: str, excluded: bool = True) -> int:
        from .team import set_excluded

        with self._ledger(write=True) as ledger:
            given = set_excluded(ledger, annotator, excluded)
            if not ledger.head.is_refreshed:
                replan(ledger, "hold")
            return given

    def team(self) -> dict[str, TeamReport]:
        from .team import team_report

        with self._ledger() as ledger:
            return {schema.name: team_report(ledger, schema) for schema in ledger.definition.schemas}

    def disputes(self, schema: str | None = None) -> list[Dispute]:
        from .team import disputes

        with self._ledger() as ledger:
            return [dispute for each in _named_or_all(ledger, schema) for dispute in disputes(ledger, each)]

    def annotators(self, update: Annotator | None = None) -> list[Annotator]:
        with self._ledger(write=update is not None) as ledger:
            if update:
                annotators.update_annotator(ledger, update)
            return annotators.list_annotators(ledger)

    def status(self) -> Status:
        with self._ledger() as ledger:
            if ledger.head.is_of_this_release:
                return read_status(ledger, self.name)
        with self._current(reveal=False) as ledger:
            return read_status(ledger, self.name)

    def mistakes(self, schema: str | None = None) -> list[Mistake]:
        from .reading import mistakes

        with self._ledger() as ledger:
            found = [mistake for each in _named_or_all(ledger, schema) for mistake in mistakes(ledger, each)]
        return sorted(found, key=lambda mistake: (-mistake.confidence, mistake.item_id))

    def dev(self, schema: str) -> DevSet:
        from .reading import dev_set

        with self._ledger() as ledger:
            return dev_set(ledger, ledger.definition.schema(schema))

    def stored_answers(self, schema: str, tier: int, limit: int = 256, dev_only: bool = False) -> StoredAnswers:
        from .reading import stored_answers

        with self._ledger() as ledger:
            return stored_answers(ledger, ledger.definition.schema(schema), tier, limit, dev_only)

    def examples(self, schema: str, dev_only: bool = True, machine: bool = False) -> list[Example]:
        from .reading import examples

        with self._ledger(write=not dev_only) as ledger:
            found = examples(ledger, ledger.definition.schema(schema), dev_only, machine)
            if any(example.origin == "fill_in" for example in found):  # or a later cascade might draw them for its test
                ledger.head.revealed = ledger.head.tick
            return found

    @bulk()
    def labels(self, after: int = -1, limit: int = 10_000) -> LabelPage:
        from .labels import label_page

        with self._current(reveal=True) as ledger:
            return label_page(ledger, after, limit)

    def labels_of(self, ids: Sequence[str]) -> LabelPage:
        from .labels import labels_of, reveals

        with self._ledger() as ledger:
            if not (ledger.head.wants_pass or reveals(ledger, page := labels_of(ledger, ids))):
                return page
        with self._ledger(write=True) as ledger:
            if ledger.head.wants_pass:
                replan(ledger, "auto", ledger.head.pilot)
            if reveals(ledger, page := labels_of(ledger, ids)):
                ledger.head.revealed = ledger.head.tick
            return page

    @bulk()
    def evidence(self, reveal: bool = True) -> Evidence:
        from .evidence import evidence

        with self._current(reveal) as ledger:
            return evidence(ledger, self.name)

    @bulk()
    def snapshot(self, reveal: bool = True) -> Snapshot:
        from .evidence import evidence, final_labels

        with self._current(reveal) as ledger:
            facts = evidence(ledger, self.name)
            return Snapshot(facts, read_status(ledger, self.name), final_labels(ledger, facts) if reveal else {})


def _named_or_all(ledger: Ledger, schema: str | None) -> Sequence[Schema]:
    return ledger.definition.schemas if schema is None else [ledger.definition.schema(schema)]
