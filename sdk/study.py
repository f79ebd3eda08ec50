"""What users hold: a cascade joined to an engine."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, Self, cast
from warnings import warn

from attrs import evolve

from .core.codec import from_data, to_data
from .core.definition import (
    DEFAULT_FIELDS,
    Budgets,
    Contract,
    Definition,
    Duplicates,
    FieldKind,
    Humans,
    Schema,
    Value,
    insist,
    media_fields,
)
from .core.engine import Engine
from .core.errors import ConflictError, InputError, NotFoundError, SetAsideWarning, UnfinishedRunWarning
from .core.media import Media
from .core.records import (
    ANONYMOUS,
    OWNER,
    Added,
    Annotator,
    Answer,
    Call,
    Example,
    GivenUp,
    ItemBatch,
    Label,
    LabelPage,
    Mistake,
    OutsideLabel,
    Receipt,
    Request,
    UnusedLabels,
)
from .core.source import Progress, Step
from .core.status import Status
from .core.team import Dispute, TeamReport
from .core.words import count
from .files.folders import MediaFolders

if TYPE_CHECKING:
    from .cascade import Cascade, RunPlan, RunReport
    from .cascade.training import Trainer
    from .checks.report import CheckReport
    from .files.study_file import ItemFile
    from .reports.agreement import SchemaAgreement
    from .reports.certificate import Certificate
    from .reports.export import Export
    from .serving.decider import Decider
    from .simulation import Simulation
    from .simulation.comparison import CascadeComparison
    from .simulation.scratch import Scratch
    from .sources import Distilled

MOST_IDS = 5000
"""In one call of the engine."""


class Study:
    """A labelling job, kept in a file, in `:memory:`, at a postgresql:// URL or on an engine's http(s) server.

    Without `schemas`, it reopens a stored study to read, answer or certify it. Opening never changes a stored study:
    a changed definition takes effect on `run()`.
    """

    def __init__(
        self,
        location: str | PathLike[str] | Engine,
        *,
        name: str | None = None,
        title: str = "",
        schemas: Iterable[Schema] | None = None,
        cascade: Cascade | None = None,
        contracts: Iterable[Contract] = (),
        fields: Mapping[str, FieldKind] | None = None,
        humans: Humans | None = None,
        budgets: Budgets | None = None,
        seed: int | None = None,
        duplicates: Duplicates | None = None,
        token: str | None = None,
        media: str | PathLike[str] | None = None,
        progress: Progress | None = None,
    ) -> None:
        _check_arguments(schemas, cascade, contracts, fields, humans, budgets)
        self.cascade, self.progress = cascade, progress
        self.item_files: Sequence[ItemFile] = ()
        """The files that a study file lists. `run()` adds their items."""
        self.floors: Any = None
        """What a study file asks of `check`, beyond met contracts."""
        self._schemas = None if schemas is None else tuple(schemas)
        self._terms: dict[str, Any] = {"contracts": tuple(contracts), "seed": seed, "title": title}
        self._terms |= {"fields": dict(DEFAULT_FIELDS if fields is None else fields), "duplicates": duplicates}
        self._terms |= {"humans": humans or Humans(), "budgets": budgets or Budgets()}
        self.engine = _connect(location, name, token) if isinstance(location, str | PathLike) else location
        self.remote = hasattr(self.engine, "url")
        self._folders = MediaFolders(self.engine, media)
        self._decider: Decider | None = None
        self._decider_lock = Lock()
        if schemas is None:
            terms = (cascade, self._terms["contracts"], fields, humans, budgets, title, duplicates)
            given = any(terms) or seed is not None
            insist(not given, "a study's definition needs its schemas; to reopen a study, give its location alone")
            if self.engine.definition() is None:
                self.engine.status()  # says at once that there is no such study
        else:
            Definition(schemas=self._schemas or (), **self._terms)  # says at once what is wrong

    @classmethod
    def from_file(
        cls, path: str | PathLike[str], *, token: str | None = None, progress: Progress | None = None
    ) -> Self:
        """The study that a YAML file describes."""
        from .files.study_file import read_study_file

        file = read_study_file(Path(path))
        study = cls(
            file.location,
            name=file.name,
            title=file.title,
            schemas=file.schemas,
            cascade=file.cascade,
            contracts=file.contracts,
            fields=file.fields,
            humans=file.humans,
            budgets=file.budgets,
            seed=file.seed,
            duplicates=file.duplicates,
            token=token,
            media=file.media,
            progress=progress,
        )
        study.item_files, study.floors = file.items, file.floors
        study._folders.set_listed([Path(listed.path) for listed in file.items], Path(path).parent)
        return study

    @property
    def media(self) -> Media:
        """Where the files that items name are read from."""
        return self._folders.media

    @media.setter
    def media(self, media: Media) -> None:
        self._folders = MediaFolders(self.engine, media.folder)

    def definition(self) -> Definition:
        """The definition that was given, with its sources' present versions; for a reopened study, the stored one."""
        if self._schemas is None:
            return self._stored()
        tiers = self.cascade.tiers(self._schemas, self._terms["fields"]) if self.cascade else {}
        definition = Definition(schemas=self._schemas, tiers=tiers, **self._terms)
        definition.check_sources()
        if not self.cascade:
            return definition
        from .sources.replaced import with_stored_suffixes

        return with_stored_suffixes(definition, self.engine.definition())

    def add_items(self, data: Any, id: str = "id", *, set_aside: bool = False, **read_options: Any) -> Added:
        """Add items from a file, a data frame or an iterable of dicts: all of them or, on any error, none.

        An item whose id the study has replaces that item. Without a column `id`, ids come from the content.
        Edits that would set many human labels aside need `set_aside`.
        """
        from .files.items import read_items

        if self._is_new():
            self.engine.define(self.definition())
        fields = self._stored().fields if self._schemas is None else self._terms["fields"]
        batches = read_items(data, id=id, fields=fields, media=self._folders.media_of(data), **read_options)
        added = self.engine.add_items(self._reported(batches), set_aside)
        if media_fields(fields):
            self._folders.add(data)
        _warn_of(added.set_aside)
        return added

    def load(self) -> Definition:
        """Store a new study and its study file's items, without calling a model. A stored study is left as it is."""
        if self._is_new() and self.item_files:
            self.engine.define(self.definition())
            self._add_item_files(set_aside=False)
        return self._stored()

    def remove_items(self, ids: str | Iterable[str]) -> int:
        """Take items out of the study. One that was drawn for a test keeps its outcome there."""
        return self.engine.remove_items([ids] if isinstance(ids, str) else [str(item_id) for item_id in ids])

    def run(
        self,
        pilot: int | None = None,
        *,
        update: bool = False,
        ray: Any = None,
        rename: Mapping[str, str] | None = None,
        set_aside: bool = False,
        retry_failed: bool = False,
    ) -> RunReport:
        """Call the sources, then go as far as is possible without people. Running again resumes.

        With `pilot`, only a random dev sample of that size is put to the sources and to people. A remote study
        takes a changed definition only with `update`. `rename` maps labels that a schema has lost to those that keep
        their answers. Changes that would set many human labels aside need `set_aside`. `retry_failed` asks again for
        the items that were `given_up`.
        """
        definition = self._as_sources_answer_now(ray) if self._is_claim_at_stake() else self.definition()
        renames = {str(old): str(new) for old, new in (rename or {}).items()}
        if self._schemas is not None and not self._is_stored(definition):
            if self.remote and not update and self.engine.definition() is not None:
                raise ConflictError(
                    "the remote study has another definition; to replace it, run with --update, "
                    "or update=True in Python"
                )
            _warn_of(self.engine.define(definition, renames, set_aside))
        elif renames:
            self.engine.define(definition, renames)
        if self._decider and self._decider.definition != definition:
            self._close_decider()
        self._add_item_files(set_aside)
        report = self._fulfil(self.cascade, definition, pilot, ray=ray, retry_failed=retry_failed)
        if report.stopped != "done":
            warn(str(report), UnfinishedRunWarning, stacklevel=2)
        return report

    def plan(self, data: Any = None, id: str = "id", **read_options: Any) -> RunPlan:
        """The first prompts, and the calls and cost to expect for `data` or the study file's items."""
        from .cascade import Cascade, plan

        some = data is not None or self.item_files
        insist(self.cascade and some, "a plan needs the study's cascade and its items; give a study file, or the data")
        definition, stored = self.definition(), self.engine.definition()
        status = self.status() if stored and stored.tiers == definition.tiers else None
        batches = self._batches(data, id, read_options)
        return plan(self.cascade or Cascade(), definition, batches, media=self.media, status=status)

    def simulate(
        self,
        truth: str,
        data: Any = None,
        *,
        runs: int = 100,
        schema: str | None = None,
        seed: int = 0,
        pay: bool = False,
        id: str = "id",
        **read_options: Any,
    ) -> Simulation:
        """Replay the study many times on its items, or on `data`, with the column `truth` standing in for people.

        It stores nothing. Every source answers every item, so one that costs money is called only with `pay`.
        """
        from .simulation.study import simulate_study, stored_items

        cascade, scratch = self._cascade_for("a simulation"), self._scratch()
        stored = data is None and not self.item_files and not self._is_new()
        batches = stored_items(self.engine) if stored else self._batches(data, id, read_options)
        return simulate_study(scratch, cascade, batches, truth, schema=schema, runs=runs, seed=seed, pay=pay)

    def compare(self, candidates: Mapping[str, Cascade] | None = None, schema: str | None = None) -> CascadeComparison:
        """The coverage and total cost to expect of each named cascade, from the dev labels. It costs no look.

        By default the candidates are the study's cascade, and each of its sources alone.
        """
        from .simulation.comparison import compare, singles

        return compare(self.engine, self._scratch(), candidates or singles(self._cascade_for("a comparison")), schema)

    def proceed(self) -> RunReport:
        """Go on as the last `run` left off: within its pilot, and calling no source if the definition has changed."""
        same = self._is_stored(definition := self.definition())
        cascade, definition = (self.cascade, definition) if same else (None, self._stored())
        return self._fulfil(cascade, definition, self.engine.status().pilot)

    def requests(
        self, annotator: str | None = None, limit: int | None = None, schema: str | None = None, *, hold: bool = False
    ) -> list[Request]:
        """The open requests, in the order to answer them.

        With `annotator`, those that this person may take; `hold` keeps them from others for `humans.hold_seconds`.
        """
        return [] if self._is_new() else self.engine.requests(annotator, limit, schema, hold=hold)

    def answer(self, answers: Mapping[str, Value], annotator: str = ANONYMOUS) -> Receipt:
        """Store labels by request id: all of them or, on any error, none. Answering again corrects a label."""
        if not isinstance(answers, Mapping):
            raise InputError("give the answers by request id, as in answer({request.id: label})")
        if blank := [request for request, value in answers.items() if value is None]:
            raise InputError(f"request {blank[0]}: the answer is empty; give a label, or skip the request")
        return self.engine.answer([Answer(str(request), annotator, value) for request, value in answers.items()])

    def skip(self, requests: str | Iterable[str], annotator: str = ANONYMOUS, reason: str = "") -> Receipt:
        """Pass requests on to someone else. A sampled one that everyone skips counts against the machine."""
        ids = [requests] if isinstance(requests, str) else requests
        return self.engine.answer([Answer(str(request), annotator, None, reason) for request in ids])

    def add_labels(
        self,
        labels: Any,
        annotator: str = ANONYMOUS,
        schema: str | None = None,
        *,
        random_sample: bool = False,
        id: str = "id",
        label: str = "label",
        **read_options: Any,
    ) -> Receipt:
        """Store people's labels by item id, outside any request. They are final labels, and prove nothing.

        `labels` maps ids to labels, or is a data frame, a file or an iterable of dicts with the columns `id` and
        `label` and perhaps `annotator`. A row with no label is passed over.

        With `random_sample` you declare that the items were drawn uniformly at random, and labelled without sight of
        the machine's answers. They then become the calibration sample, and the certificate says who drew it.
        """
        given = self._outside_labels(labels, annotator, schema, id=id, label=label, **read_options)
        return self.engine.add_labels(given, random_sample)

    def overrule(self, labels: Any, schema: str | None = None, **read_options: Any) -> Receipt:
        """Give items the owner's label, whatever people said: to settle disputes, or to correct labels.

        `labels` is as for `add_labels`. In dev they correct the plan. In a test they can add an error, and remove
        one only by settling a dispute before any machine label was read from the study.
        """
        return self.engine.overrule(self._outside_labels(labels, OWNER, schema, **read_options))

    def add_gold(self, labels: Any, schema: str | None = None, **read_options: Any) -> Receipt:
        """Give the known labels of some items. They are mixed blind into each named person's requests, as a check."""
        return self.engine.overrule(self._outside_labels(labels, OWNER, schema, **read_options), gold=True)

    def exclude_annotator(self, name: str, *, undo: bool = False) -> int:
        """Set a person's answers aside, or with `undo` bring them back, and count them.

        What is still needed is asked again. A test that read any of them runs again, at the next look.
        """
        return self.engine.exclude_annotator(name, not undo)

    def team(self) -> dict[str, TeamReport]:
        """For each schema: each person's work, and how far it is from the settled labels. Reading it costs nothing."""
        return self.engine.team()

    def disputes(self, schema: str | None = None) -> list[Dispute]:
        """The items on which no two people agree. Each counts against the machine until `overrule` settles it."""
        return self.engine.disputes(schema)

    def add_annotator(self, name: str, **answers: str) -> None:
        """Introduce a person, with their answers to `humans.questions`."""
        if self._is_new():
            self.engine.define(self.definition())
        self.engine.annotators(Annotator(name, answers))

    def mistakes(self, schema: str | None = None) -> list[Mistake]:
        """What each source got wrong on dev, the most confident first. Reading them costs nothing."""
        return self.engine.mistakes(schema)

    def examples(self, schema: str | None = None) -> list[Example]:
        """The dev items with their labels, in random order: safe to put in a prompt."""
        return self.engine.examples(self._stored().schema(schema).name)

    def certify(self, retest: bool = False) -> Status:
        """Test the labels that are in, without waiting for the rest. With nothing new, it costs no look.

        If only dev labels have changed, `retest` tests the rule that they now pick, at the next look.
        """
        todo = self.engine.certify(retest)
        if (
            (todo.work or todo.losses)
            and self._schemas is not None
            and self._is_stored(definition := self.definition())
        ):
            self._fulfil(self.cascade, definition)
        elif self.remote:
            self._upload_media(self._stored())
        return self.engine.status()

    def status(self) -> Status:
        """Where the study stands, and what to do next."""
        try:
            return self.engine.status()
        except NotFoundError:
            if self._schemas is None:
                raise
        with Study(":memory:", schemas=self._schemas, cascade=self.cascade, **self._terms) as blank:
            blank.engine.define(blank.definition())
            return blank.status().asking("run") if self.item_files else blank.status()

    def labels(self, schema: str | None = None, *, ids: str | Iterable[str] | None = None) -> Iterator[Label]:
        """Each item's final label or, at a cost that does not grow with the study, those of the items with these `ids`.

        Reading people's labels reveals the test sample: if you then change a model, people label a new one.
        """
        chosen = schema and self._stored().schema(schema).name
        if ids is None:
            return (label for page in _pages(self.engine) for label in page.labels_of(chosen))
        wanted, found = [ids] if isinstance(ids, str) else [str(item_id) for item_id in ids], defaultdict(list)
        distinct = list(dict.fromkeys(wanted))
        for start in range(0, len(distinct), MOST_IDS):
            for label in self.engine.labels_of(distinct[start : start + MOST_IDS]).labels_of(chosen):
                found[label.item_id].append(label)
        return (label for item_id in wanted for label in found[item_id])

    def decide(self, items: Any, id: str = "id") -> list[Label]:
        """Store one item or many, call the tiers that each reaches, and return a label for each item and schema.

        An item that waits for a person is `pending`. It may be called from many threads and processes at once, and
        deciding on an item again returns its label as it stands. `items` is a dict, or anything that `add_items` takes.
        """
        from .files.items import read_items

        decider, data = self._current_decider(), [items] if isinstance(items, Mapping) else items
        definition = decider.definition
        labels = decider.decide(read_items(data, id=id, fields=definition.fields, media=decider.media))
        if self.remote and any(label.origin is None for label in labels):
            self._upload_media(definition)
        return labels

    async def adecide(self, items: Any, id: str = "id") -> list[Label]:
        """As `decide`, without blocking the event loop."""
        from asyncio import to_thread

        return await to_thread(self.decide, items, id)

    def policy(self, path: str | PathLike[str] = "policy.json") -> Path:
        """Save the rule in force and the sources' versions, for a `Policy` that labels items with no store.

        Such labels carry no claim: only those that the study monitors do.
        """
        from .serving.policy import PolicyFile

        PolicyFile.of(self.engine, self._trainer).write(Path(path))
        return Path(path)

    def to_pandas(self) -> Any:
        """The items and their final labels as a data frame, with the columns of an export.

        Like `labels`, it reveals the test sample: if you then change a model, people label a new one.
        """
        from .reports.frames import to_pandas

        return to_pandas(self.engine, self._stored())

    def certificate(self) -> Certificate:
        """What the study claims and what that rests on, in totals. Reading it costs nothing."""
        from .reports.certificate import Certificate
        from .reports.issue import certificate

        if self.remote:  # a reader may have the totals, but not the evidence behind them
            return from_data(cast(Any, self.engine).certificate(), Certificate)
        return certificate(self.engine)

    def export(self, folder: str | PathLike[str], formats: str | Iterable[str] = ()) -> Export:
        """Write the labels, the certificate and its evidence. `formats` adds parquet, coco, yolo, doccano or conll.

        It reveals the test sample: if you then change a model, people label a new one.
        """
        from .reports.export import export

        return export(self.engine, folder, self.progress, formats=formats, media=self.media)

    def check(self, dev: bool = False) -> CheckReport:
        """Whether every contract is met, every floor kept, and the definition the stored one. It spends no look.

        With `dev`: whether changed sources do significantly worse on the dev labels than the stored ones.
        """
        from .checks.gate import gate, stored_definition
        from .files.listed import changed_files

        stored = stored_definition(self.engine)
        if dev:
            from .checks.dev import Candidate, check_dev

            cascade = self._cascade_for("a check on dev")
            scratch = self._scratch(self._as_sources_answer_now())
            return check_dev(self.engine, stored, Candidate(scratch, cascade, self._batches(None, "id", {})))
        changed = [str(file.path) for file in changed_files(self.item_files, self.engine)[0]]
        given = self._as_sources_answer_now()
        return gate(self.certificate(), stored, given, changed, self.floors or (), self.status().needs_run)

    def assert_met(self) -> None:
        """For a test suite: fail with the explanation that `labelproof check` gives."""
        __tracebackhide__ = True
        if not (report := self.check()):
            raise AssertionError(str(report))

    def agreement(self) -> dict[str, SchemaAgreement]:
        """For each schema, people against each other and the machine against them. Reading it costs nothing."""
        from .reports.agreement import agreement

        return agreement(self.engine.evidence(reveal=False), self._schemas or ())

    def distill(
        self,
        path: str | PathLike[str] = "distilled.npz",
        *,
        schema: str | None = None,
        features: str | Iterable[str] = (),
        machine: bool = False,
    ) -> Distilled:
        """Train a small model on people's labels, and with `machine` on certified ones, to put first in a cascade."""
        from .sources.distilled import distill

        return distill(self.engine, Path(path), schema=schema, features=features, machine=machine)

    def save_learner(self, path: str | PathLike[str] = "learner.npz", *, schema: str | None = None) -> Distilled:
        """Store the cascade's learner as it stands, to be a source in another study."""
        return self._trainer(schema).save(Path(path))

    def calls(self) -> Iterator[Call]:
        """The log of model calls, oldest first."""
        offset = 0
        while page := self.engine.calls(offset):
            yield from page
            offset += len(page)

    def given_up(self) -> list[GivenUp]:
        """The items that a source kept failing on while it answered others, each with the cause."""
        return self.engine.given_up()

    def backup(self, path: str | PathLike[str]) -> Path:
        """Copy the store, as it is at one moment, to a new file. The study may be in use meanwhile."""
        from .files.backup import back_up

        return back_up(self.engine, Path(path))

    def close(self) -> None:
        if self._decider:
            self._decider.close()
        self.engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _stored(self) -> Definition:
        if (stored := self.engine.definition()) is None:
            raise NotFoundError("the study has not been stored yet; add items or run it first")
        return stored

    def _is_claim_at_stake(self) -> bool:
        """Whether a contract is met, and rests on a source whose model could be replaced unnoticed."""
        if not self.cascade:
            return False
        from .sources.replaced import is_free_and_unversioned

        if not any(map(is_free_and_unversioned, self.cascade.sources)) or self._is_new():
            return False
        return any(result.status == "met" for result in self.status().contracts.values())

    def _as_sources_answer_now(self, ray: Any = None) -> Definition:
        """The definition, with a new version for each function whose model has been replaced."""
        if self.cascade is None:
            return self.definition()
        from .cascade.asking import asking
        from .sources.replaced import with_replaced_models

        sources = self.cascade.sources
        return with_replaced_models(self.engine, self.definition(), sources, self.media, lambda one: asking(one, ray))

    def _outside_labels(self, labels: Any, annotator: str, schema: str | None, **options: Any) -> list[OutsideLabel]:
        from .files.answers import read_labels

        name = self.load().schema(schema).name
        if hasattr(labels, "items") and not hasattr(labels, "columns"):  # a mapping, or a pandas Series
            return [OutsideLabel(str(item_id), name, annotator, value) for item_id, value in labels.items()]
        person = None if annotator in (ANONYMOUS, OWNER) else annotator
        given = read_labels(labels, name, annotator=person, media=self.media, **options)
        return [evolve(label, annotator=OWNER) for label in given] if annotator == OWNER else given

    def _trainer(self, schema: str | None) -> Trainer:
        from .cascade.training import Trainer

        cascade, definition = self._cascade_for("saving a learner"), self.definition()
        if not self._is_stored(definition):
            raise ConflictError("the study has changed since it was last run; run it, then save its learner")
        return Trainer(self.engine, cascade, definition, definition.schema(schema).name, self.media, self.progress)

    def _cascade_for(self, purpose: str) -> Cascade:
        if self.cascade is None:
            raise InputError(f"{purpose} runs the sources, so it needs the study's file, not only its location")
        return self.cascade

    def _current_decider(self) -> Decider:
        """The definition is compared with the stored one once, and again after a run or a change of cascade."""
        from .serving.decider import Decider, adopt

        with self._decider_lock:
            if self._decider is None or self._decider.cascade is not self.cascade:
                cascade, definition = self._cascade_for("deciding"), self.definition()
                if not self._is_stored(definition):
                    adopt(self.engine, definition, is_remote=self.remote)
                self._close_decider()
                run = partial(self._fulfil, cascade, definition)
                self._decider = Decider(self.engine, cascade, definition, self.media, run)
            return self._decider

    def _close_decider(self) -> None:
        earlier, self._decider = self._decider, None
        if earlier:
            earlier.close()

    def _scratch(self, definition: Definition | None = None) -> Scratch:
        from .simulation.scratch import Scratch

        return Scratch(
            definition or self.definition(), self.media, self.progress, None if self._is_new() else self.engine
        )

    def _batches(self, data: Any, id: str, read_options: dict[str, Any]) -> Iterator[ItemBatch]:
        """The items of `data`, or else of the study file."""
        from .files.items import read_items
        from .files.listed import read_listed

        fields = self._terms["fields"]
        if data is None:
            return read_listed(self.item_files, self.item_files, fields, self._folders)
        return read_items(data, id=id, fields=fields, media=self._folders.media_of(data), **read_options)

    def _is_new(self) -> bool:
        return self._schemas is not None and self.engine.definition() is None

    def _is_stored(self, definition: Definition) -> bool:
        stored = self.engine.definition()
        return stored is not None and to_data(stored) == to_data(definition.following(stored))

    def _fulfil(
        self, cascade: Cascade | None, definition: Definition, pilot: int | None = None, **options: Any
    ) -> RunReport:
        from .cascade import fulfil

        report = fulfil(
            self.engine, cascade, definition, media=self.media, pilot=pilot, progress=self.progress, **options
        )
        self._upload_media(definition)
        return report

    def _upload_media(self, definition: Definition) -> None:
        """A server cannot see the media folder, and a study that was only reopened does not know it."""
        if self.remote and media_fields(definition.fields) and (self._schemas or self._folders.is_given):
            from .client import upload_media

            upload_media(self.engine, self.media, definition.fields, self.progress)

    def _add_item_files(self, set_aside: bool) -> None:
        """Add each listed file that has changed. Media can change behind an unchanged file, so those are reread."""
        if not self.item_files:
            return
        from .files.listed import IdColumns, changed_files, read_listed

        fields = self._terms["fields"]
        changed, marks = changed_files(self.item_files, self.engine)
        if wanted := self.item_files if media_fields(fields) else changed:
            ids = IdColumns(self.item_files, self.engine.imports())
            batches = read_listed(self.item_files, wanted, fields, self._folders, ids.check)
            _warn_of(self.engine.add_items(self._reported(batches), set_aside).set_aside)
            if changed:
                marks |= ids.marks
        if marks:
            self.engine.imports(marks)

    def _reported(self, batches: Iterable[ItemBatch]) -> Iterator[ItemBatch]:
        done = 0
        for batch in batches:
            yield batch
            done += len(batch.ids)
            if self.progress:
                self.progress(Step("Reading items", done))


def _pages(engine: Engine) -> Iterator[LabelPage]:
    after = -1
    while (page := engine.labels(after)).positions:
        yield page
        after = page.positions[-1]


def _warn_of(losses: Iterable[UnusedLabels]) -> None:
    for loss in losses:
        warn(f"Set aside {count(loss.labels, 'label')} because {loss.cause}.", SetAsideWarning, stacklevel=3)


def _check_arguments(
    schemas: object, cascade: object, contracts: object, fields: object, humans: object, budgets: object
) -> None:
    insist(isinstance(schemas, Iterable | None), "schemas is a list, as in schemas=[Choice(...)]")
    insist(isinstance(contracts, Iterable), "contracts is a list, as in contracts=[SelectiveRisk(...)]")
    insist(cascade is None or hasattr(cascade, "tiers"), "give the sources as cascade=Cascade(cheap, costly)")
    insist(isinstance(fields, Mapping | None), 'fields gives each column its kind, as in fields={"review": "text"}')
    insist(isinstance(humans, Humans | None), "give humans=Humans(...)")
    insist(isinstance(budgets, Budgets | None), "give budgets=Budgets(human_labels=..., model_usd=...)")


def _connect(location: str | PathLike[str], name: str | None, token: str | None) -> Engine:
    if str(location).lower().startswith(("http://", "https://")):
        from .client import RemoteEngine

        return RemoteEngine(str(location), token or os.environ.get("LABELPROOF_TOKEN"), name=name)
    from .engine import LocalEngine

    return LocalEngine(location, name)
