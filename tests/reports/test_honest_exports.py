"""Whatever happens to a study, and whenever it is exported, the export verifies."""

import contextlib
import random

import pytest
from attrs import evolve

from labelproof import (
    PPI,
    BudgetFirst,
    Budgets,
    Cascade,
    Choice,
    ConflictError,
    Custom,
    Distributional,
    Humans,
    InputError,
    NoWorseThanHuman,
    Number,
    SelectiveRisk,
    Spans,
    Text,
    ThresholdLegacy,
    verify,
)
from labelproof.sources import Recorded
from tests.studies import LABELS, answer_all, make_items, make_study, other

pytestmark = pytest.mark.slow

PEOPLE = ("kim", "lee", "max", "noa", "oli")
ON = {"schema": "sentiment"}
ESTIMATES = (
    PPI("shares", by="language", **ON),
    NoWorseThanHuman("rival", **ON),
    Distributional("votes", max_distance=0.4, **ON),
    BudgetFirst("plan", human_labels=200, **ON),
    ThresholdLegacy("old", threshold=0.75, **ON),
)


def differ(a, b):
    return float(a != b)


class History:
    """A study with terms drawn at random, and the things that can happen to it."""

    def __init__(self, folder, seed):
        self.folder, self.seed, self.rng = folder, seed, random.Random(seed)
        pick, self.items, self.given, self.batches, self.version = self.rng.choice, {}, [], 0, 0
        self.risk = {
            "procedure": ["planned", "stepwise"][seed % 2],
            "per_class": pick([True, False, False]),
            "over": pick(["dataset", "accepted", "accepted"]),
            "late_items": pick(["trust", "test", "test"]),
        }
        self.error, self.tiers, self.accepts = 0.15, pick([1, 2]), seed % 5 != 4
        self.others = self.rng.sample(ESTIMATES, pick([0, 0, 1, 2]) or (not self.accepts))
        plain = Choice("sentiment", LABELS)
        self.terms = {
            "schemas": [Custom("sentiment", loss=differ, version="1", base=plain) if seed % 7 == 3 else plain],
            "budgets": Budgets(human_labels=pick([None, None, 120, 500])),
            "humans": Humans(
                audit_rate=0.05,
                verify=pick([True, False, False]),
                overlap=pick([None, None, None, 0.2]),
                sampling=pick(["uniform", "uncertainty"]),
            ),
        }
        self.open()
        self.add(600)

    def open(self):
        first = Recorded(f"model{self.version}", label="guess", confidence="score")
        risks = [SelectiveRisk("accuracy", error=self.error, **ON, **self.risk)] * self.accepts
        self.study = make_study(
            self.study.engine if self.items else ":memory:",
            cascade=Cascade(*[first, Recorded("dear", label="second", confidence="sure")][: self.tiers]),
            contracts=[*risks, *self.others],
            seed=self.seed,
            **self.terms,
        )

    def add(self, count=None):
        self.batches += 1
        count, seed, prefix = count or self.rng.choice([3, 300]), 100 * self.seed + self.batches, f"b{self.batches}-"
        items = make_items(count, seed, self.rng.choice([0.3, 0.6]), 4, prefix)
        for item, twin in zip(items, make_items(count, seed + 50), strict=True):
            second = item["truth"] if twin["guess"] == twin["truth"] else other(item["truth"])
            item.update(second=second, sure=twin["score"], language=self.rng.choice(["en", "de"]))
        self.study.add_items(items)
        self.items |= {item["id"]: item for item in items}

    def some(self, count):
        return self.rng.sample(sorted(self.items), count)

    def edit(self):
        self.study.add_items([self.items[key] | {"text": str(self.rng.random())} for key in self.some(8)])

    def remove(self):
        self.study.remove_items(ids := self.some(8))
        self.items = {key: item for key, item in self.items.items() if key not in ids}

    def answer(self):
        self.study.run()
        for person in self.rng.sample(PEOPLE, 3):
            requests = self.study.requests(person, limit=self.rng.choice([5, 60, 200]))
            answers = {r.id: self.items[r.item_id]["truth"] for r in requests}
            self.study.answer(answers, annotator=person)
            self.given += [(request, person, value) for request, value in answers.items()]

    def correct(self):
        for request, person, value in self.rng.sample(self.given, min(4, len(self.given))):
            with contextlib.suppress(ConflictError):
                self.study.answer({request: self.rng.choice([value, other(value)])}, annotator=person)

    def skip(self):
        for person in PEOPLE:
            self.study.skip([r.id for r in self.study.requests(person, limit=2)], annotator=person)

    def label(self):
        self.study.add_labels({key: self.items[key]["truth"] for key in self.some(5)}, annotator="kim")

    def declare(self):
        self.study.run()
        with contextlib.suppress(InputError):  # a random sample is refused now and then
            self.study.add_labels({key: self.items[key]["truth"] for key in self.some(150)}, "kim", random_sample=True)

    def change(self):
        self.version, self.error = self.rng.randrange(3), self.rng.choice([0.1, 0.15])
        self.open()
        self.study.run(pilot=self.rng.choice([None, None, 30]))

    def certify(self):
        self.study.run()
        self.study.certify(retest=self.rng.random() < 0.3)

    def export(self):
        try:
            self.study.export(self.folder)
        except ConflictError:  # the user's own loss has work to do
            self.study.run()
            self.study.export(self.folder)
        assert (result := verify(self.folder)), str(result)


@pytest.mark.parametrize("seed", [1, 2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 30))])
def test_an_export_verifies_after_any_history(tmp_path, seed):
    history = History(tmp_path, seed)
    actions = ["add", "edit", "remove", "correct", "skip", "label", "declare", "change", "certify", "export", "export"]
    for action in [*history.rng.choices([*actions, *["answer"] * 8], k=22), "export"]:
        getattr(history, action)()


def test_an_export_verifies_before_anything_has_happened(tmp_path):
    study = make_study()
    study.run()
    assert verify(study.export(tmp_path))
    study.add_items(make_items(5))
    assert verify(study.export(tmp_path))


def test_an_export_verifies_after_audits_have_refuted_a_result(tmp_path):
    study, items = make_study(humans=Humans(audit_rate=0.05)), make_items(1500)
    study.add_items(items)
    answer_all(study, items, purposes=["calibration"])
    guesses = {item["id"]: item["guess"] for item in items}
    study.answer({r.id: other(guesses[r.item_id]) for r in study.requests() if r.purpose == "audit"})
    assert "Audits" in study.export(tmp_path).certificate.to_markdown()
    assert not study.status().schemas["sentiment"].accepted
    assert verify(tmp_path)
    answer_all(study, items)
    study.export(tmp_path)
    assert verify(tmp_path)


@pytest.mark.parametrize(
    ("schema", "right", "wrong"),
    [
        (Number("n", 0, 10), 3.0, 7.25),
        (Spans("n", ["a"]), [{"label": "a", "start": 0, "end": 4}], []),
    ],
    ids=["number", "spans"],
)
def test_an_export_of_graded_labels_verifies(tmp_path, schema, right, wrong):
    items = [x | {"guess": right if x["guess"] == x["truth"] else wrong, "truth": right} for x in make_items(500)]
    means = [PPI("mean", schema="n", estimand="mean")] if schema.span else []
    study = make_study(schemas=[schema], contracts=[SelectiveRisk("accuracy", schema="n", error=0.15), *means])
    study.add_items(items)
    answer_all(study, items)
    assert study.export(tmp_path).certificate.schemas["n"].labels.accepted
    assert (result := verify(tmp_path)), str(result)


def test_every_engine_gives_an_export_that_verifies(location, tmp_path):
    with make_study(**location()) as study:
        study.add_items(items := make_items(400))
        answer_all(study, items)
        certificate = study.export(tmp_path / "out").certificate
        assert study.certificate() == evolve(certificate, fingerprint=None)
    assert (result := verify(tmp_path / "out")), str(result)


def test_an_export_of_several_schemas_verifies(tmp_path):
    cascade = Cascade(Recorded("model", label="guess", confidence="score", schemas=["sentiment"]))
    study, items = make_study(schemas=[Choice("sentiment", LABELS), Text("note")], cascade=cascade), make_items(600)
    study.add_items(items)
    study.add_labels({"i1": '=fine,\r\n"really"'}, schema="note")
    answer_all(study, items)
    assert verify(study.export(tmp_path))
