"""A study's whole life with a random mix of features, played against known truth."""

import random
from collections import Counter

from labelproof import PPI, Budgets, Cascade, Choice, Humans, Precision, Recall, SelectiveRisk, Study, verify
from labelproof.sources import Recorded
from tests.topics import TOPICS, make_texts, words_learner

ON = {"schema": "topic", "label": "returns", "at_least": 0.8}
PEOPLE = ("kim", "lee", "max")
ENDS = ("export", "raise_budget", "answer_skipped", "unblock_labels")
"""The actions at which a life may end with nothing asked."""


class Life:
    def __init__(self, seed, folder, **where):
        self.rng, self.seed, self.folder = random.Random(seed), seed, folder
        self.where = where or {"location": ":memory:"}
        pick = self.rng.choice
        self.sources = pick([["model"], ["model"], ["learner"], ["model", "learner"]])
        self.contracts = self._contracts()
        self.budget, self.slips, self.copies = pick([None, None, 700]), pick([0, 0, 0.05]), pick([0, 0, 0.2])
        self.items, self.excluded, self.batches, self.log = {}, None, 0, []
        self.open()
        self.add(1500)
        self.study.run()

    def _contracts(self):
        pick = self.rng.choice
        narrowing = pick([[], [], [Recall("found", **ON)], [Precision("right", **ON)]])
        narrowing = pick([narrowing] * 3 + [[Recall("found", **ON), Precision("right", **ON)]])
        late = pick(["test", "trust"] if narrowing else ["test", "trust", "monitor"])
        risk = SelectiveRisk(
            "accuracy", schema="topic", error=0.15, late_items=late, over=pick(["accepted"] * 3 + ["dataset"])
        )
        estimates = pick([[], [], [PPI("share", schema="topic", max_width=0.2)]])
        return [*narrowing, *([risk] if not narrowing or self.rng.random() < 0.6 else []), *estimates]

    def open(self):
        sources = [
            words_learner() if name == "learner" else Recorded(name, label="guess", confidence="score")
            for name in self.sources
        ]
        self.study = Study(
            **self.where,
            schemas=[Choice("topic", TOPICS)],
            cascade=Cascade(*sources),
            contracts=self.contracts,
            humans=Humans(),
            budgets=Budgets(human_labels=self.budget),
            seed=self.seed,
        )
        if not self.study.remote:
            self.where = {"location": self.study.engine}

    # What can happen

    def add(self, count=None):
        self.batches += 1
        count = count or self.rng.choice([20, 300, 900])
        items = make_texts(count, 100 * self.seed + self.batches, clear=0.75, prefix=f"b{self.batches}-")
        for item in items:
            item["score"] = 1 - 0.6 * self.rng.random() ** 4
            item["guess"] = item["truth"] if self.rng.random() < item["score"] else self._other(item["truth"])
        for item in items[: int(self.copies * count)]:
            item |= self.rng.choice([*self.items.values()] or items[count // 2 :]) | {"id": item["id"]}
        self.study.add_items(items)
        self.items |= {item["id"]: item for item in items}

    def remove(self):
        ids = self.rng.sample(sorted(self.items), self.rng.choice([3, 60]))
        self.study.remove_items(ids)
        self.items = {key: item for key, item in self.items.items() if key not in ids}

    def answer(self):
        for _ in range(20):
            answered = 0
            for person in (each for each in PEOPLE if each != self.excluded):
                requests = self.study.requests(person, limit=150)
                self.study.answer({r.id: self._said(r.item_id) for r in requests}, annotator=person)
                answered += len(requests)
            if not answered:
                break

    def skip(self):
        for person in (each for each in PEOPLE if each != self.excluded):
            self.study.skip([r.id for r in self.study.requests(person, limit=1)], annotator=person)

    def pass_on(self):
        """Nobody is left for the open requests: they need more people, or the others have skipped them."""
        if any(
            "skip" in note and "request" in note
            for result in self.study.status().contracts.values()
            for note in result.notes
        ):
            self.study.skip([request.id for request in self.study.requests()], annotator="lee")
        self.study.certify()

    def overrule(self):
        self.study.overrule({key: self.items[key]["truth"] for key in self.rng.sample(sorted(self.items), 5)})

    def exclude(self):
        if self.study.status().human_labels:
            self.study.exclude_annotator("kim", undo=bool(self.excluded))
            self.excluded = None if self.excluded else "kim"

    def change(self):
        self.sources = [name if name == "learner" else f"model {len(self.log)}" for name in self.sources]
        self.open()

    def raise_budget(self):
        self.budget = self.budget and self.budget + 800
        self.open()

    def certify(self):
        self.study.certify()

    def export(self):
        problems = verify(self.study.export(self.folder / str(len(self.log)))).problems
        assert not problems, (problems, self.log)

    # Playing and checking

    def play(self, steps):
        rare = ["add", "add", "remove", "skip", "overrule", "exclude", "change", "raise_budget", "certify", "export"]
        for action in ["answer"] * self.rng.choice([0, 8]) + self.rng.choices(rare + ["answer"] * 14, k=steps):
            self.step(action)

    def finish(self):
        """Do what the status says until it leaves nothing to do."""
        for _ in range(80):
            status = self.study.status()
            if status.action in ENDS:
                return self.step("export")
            self.step(
                "certify" if status.action == "certify_late_items" else "answer" if self._has_work() else "pass_on"
            )
        raise AssertionError(f"it does not end: {status}\n{self.log}")

    def step(self, action):
        self.log.append(action)
        getattr(self, action)()
        self.study.run(update=True)
        self.check()

    def check(self):
        status = self.study.status()
        counts, results = status.schemas["topic"], status.contracts.values()
        assert status.items == len(self.items)
        assert self.budget is None or status.human_labels + status.open_requests <= self.budget
        assert min(counts.pending, counts.pending_recert) >= 0
        assert all(result.next_step for result in results)
        gates = [result for result in results if result.kind != "ppi"]
        is_stream = any(result.metrics.get("stream") for result in gates)
        assert is_stream or not counts.accepted or all(result.status == "met" for result in gates), status

    def broken(self):
        """The met contracts that the final labels miss, once every item has one."""
        labels, status = list(self.study.labels()), self.study.status()
        pairs = Counter((x.value == "returns", self.items[x.item_id]["truth"] == "returns") for x in labels)
        machine = [x for x in labels if (x.origin, x.status) == ("machine", "accepted")]
        wrong = sum(x.value != self.items[x.item_id]["truth"] for x in machine)
        over_all = any(getattr(contract, "over", None) == "dataset" for contract in self.contracts)
        holds = {
            "found": pairs[True, True] >= 0.8 * (pairs[True, True] + pairs[False, True]),
            "right": pairs[True, True] >= 0.8 * (pairs[True, True] + pairs[True, False]),
            "accuracy": wrong <= 0.15 * len(labels if over_all else machine),
        }
        met = [name for name, result in status.contracts.items() if result.status == "met"]
        return [name for name in met if status.action == "export" and not holds.get(name, True)]

    def _has_work(self):
        return any(self.study.requests(person, limit=1) for person in PEOPLE if person != self.excluded)

    def _said(self, item_id):
        truth = self.items[item_id]["truth"]
        return self._other(truth) if self.rng.random() < self.slips else truth

    def _other(self, label):
        return self.rng.choice([each for each in TOPICS if each != label])
