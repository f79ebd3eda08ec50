"""Random sequences of everything that can happen to a study, checked against a plain record of what was promised."""

import contextlib
import random
from collections import Counter

import pytest
from sqlalchemy import event

from labelproof import Budgets, Humans, SelectiveRisk, verify
from tests.studies import make_items, make_study, other

pytestmark = pytest.mark.slow

BUDGET = 700


class CrashError(Exception):
    pass


class Scenario:
    def __init__(self, path, seed, review):
        self.path, self.seed, self.review, self.rng = path, seed, review, random.Random(seed)
        self.risk = {
            "procedure": ["planned", "stepwise"][seed % 2],
            "per_class": seed % 5 == 3,
            "over": "dataset" if seed % 7 == 4 else "accepted",
        }
        self.items, self.given, self.looks, self.source, self.batches = {}, {}, [], "model0", 0
        self.open()
        self.add(500)

    def open(self):
        self.study = make_study(
            self.path,
            source=self.source,
            contracts=[SelectiveRisk("accuracy", schema="sentiment", error=0.15, **self.risk)],
            humans=Humans(audit_rate=0.05, verify=self.seed % 3 == 2, review=self.review),
            budgets=Budgets(human_labels=BUDGET),
            seed=self.seed,
        )

    def add(self, count=None):
        self.batches += 1
        items = make_items(count or self.rng.choice([3, 300]), self.seed + self.batches, prefix=f"b{self.batches}-")
        self.study.add_items(items)
        self.items |= {item["id"]: item for item in items}

    def edit(self):
        edited = [self.items[key] | {"text": str(self.rng.random())} for key in self.rng.sample(sorted(self.items), 8)]
        self.study.add_items(edited)
        for item in edited:
            self.items[item["id"]] = item
            self.given.pop(item["id"], None)

    def remove(self):
        self.study.remove_items(ids := self.rng.sample(sorted(self.items), 8))
        for key in ids:
            del self.items[key]
            self.given.pop(key, None)

    def answer(self):
        person = self.rng.choice(["kim", "lee"])
        requests = self.study.requests(person, limit=self.rng.choice([5, 60, 200, 200]))
        said = {r.id: self.slip(self.items[r.item_id]["truth"]) for r in requests}
        self.study.answer(said, annotator=person)
        for request in requests:
            self.given.setdefault(request.item_id, {})[request.id] = (person, said[request.id])
        self.study.run()

    def slip(self, truth):
        return other(truth) if self.review != "off" and self.rng.random() < 0.06 else truth

    def correct(self):
        for key in self.rng.sample(sorted(self.given), min(3, len(self.given))):
            *_, (request, (person, value)) = self.given[key].items()
            self.study.answer({request: other(value)}, annotator=person)
            self.given[key][request] = (person, other(value))

    def skip(self):
        for person in ("kim", "lee")[: self.rng.choice([1, 2])]:
            self.study.skip([r.id for r in self.study.requests(person, limit=2)], annotator=person)

    def change(self):
        self.source = f"model{self.rng.randrange(3)}"
        self.open()
        self.study.run()

    def certify(self):
        self.study.certify(retest=self.rng.random() < 0.3)

    def crash(self):
        """Die at some statement of a run, and start again."""
        left = iter(range(self.rng.randrange(60), -1, -1))

        def countdown(*_):
            if next(left, 1) == 0:
                raise CrashError

        event.listen(self.study.engine.database._engine, "before_cursor_execute", countdown)
        with contextlib.suppress(CrashError):
            self.study.run()
            self.study.certify()
        self.study.close()
        self.open()

    def read(self):
        labels = {label.item_id: label for label in self.study.labels()}
        status = self.study.status()
        assert labels.keys() == self.items.keys()
        assert {key for key, x in labels.items() if x.origin == "human"} == self.given.keys()
        for key, answers in self.given.items():
            assert labels[key].value in {value for _, value in answers.values()}
            assert self.review != "off" or len(answers) == 1
        tally, counts = Counter((x.status, x.origin) for x in labels.values()), status.schemas["sentiment"]
        assert (counts.accepted, counts.human) == (tally["accepted", "machine"], tally["accepted", "human"])
        assert (counts.pending, counts.pending_recert) == (tally["pending", None], tally["pending_recert", None])

    def check(self):
        status = self.study.status()
        counts = status.schemas["sentiment"]
        assert (status.items, counts.human) == (len(self.items), len(self.given))
        assert status.human_labels + status.open_requests <= BUDGET
        assert status.open_requests == len(self.study.requests())
        assert not counts.accepted or status.contracts["accuracy"].status == "met"
        assert min(counts.pending, counts.accepted, counts.pending_recert) >= 0

    def check_looks(self):
        journal = self.study.engine.evidence(reveal=False).schemas["sentiment"].journal
        looks = [fact.body for fact in journal if fact.kind == "look"]
        assert looks[: len(self.looks)] == self.looks
        for later, look in enumerate(looks):
            overlapping = (old for old in looks[:later] if old["start"] < look["end"] and look["start"] < old["end"])
            assert all(old["number"] < look["number"] for old in overlapping)
        self.looks = looks


QUICK = [(0, "auto"), (1, "off"), (2, "off"), (3, "always")]
SLOW = [(seed, ["off", "auto", "off", "always"][seed // 2 % 4]) for seed in range(4, 24)]


@pytest.mark.parametrize(("seed", "review"), [*QUICK, *(pytest.param(*case, marks=pytest.mark.slow) for case in SLOW)])
def test_no_fact_is_lost_looks_never_decrease_budgets_hold_and_nothing_is_accepted_unproved(tmp_path, seed, review):
    scenario = Scenario(tmp_path / "s.db", seed, review)
    actions = ["add", "edit", "remove", "correct", "skip", "change", "certify", "crash", "read", "check_looks"]
    actions += ["answer"] * 8
    for action in [*scenario.rng.choices(actions, k=36), "read", "check_looks"]:
        getattr(scenario, action)()
        scenario.check()
    assert verify(scenario.study.export(tmp_path / "out")).problems == ()
