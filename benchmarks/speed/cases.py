"""The studies that are timed: one for each contract, feature, schema family and file format, and some odd shapes."""

import csv
import gzip
import json
import os
from pathlib import Path
from zlib import crc32

import numpy as np
from attrs import astuple, field, frozen

MODEL_URL = "BENCH_MODEL_URL"
"""The variable that holds the address of the mock model, which runs outside the measured processes."""
LABELS = ["pos", "neg", "neu"]
RISK = {"kind": "selective_risk", "error": 0.1}
FAMILIES = {
    # A schema's keys, and three values that are far apart.
    "choice": ({"labels": LABELS}, LABELS),
    "ordinal": ({"labels": ["1", "2", "3"]}, ["1", "2", "3"]),
    "number": ({"min": 0, "max": 10}, [1.5, 5.0, 8.5]),
    "multi_choice": ({"labels": LABELS}, [["pos"], ["pos", "neg"], ["neu"]]),
    "regions": ({"labels": LABELS}, [[{"label": x, "box": [10, 10, 90, 90]}] for x in LABELS]),
    "segments": ({"labels": LABELS}, [[{"label": x, "start": 1, "end": 4}] for x in LABELS]),
    "spans": ({"labels": LABELS}, [[{"label": x, "start": 0, "end": 6}] for x in LABELS]),
    "boxes3d": (
        {"labels": LABELS},
        [[{"label": x, "center": [0, 0, 0], "size": [4, 2, 1], "heading": 0.5}] for x in LABELS],
    ),
    "text": ({}, ["Paris", "Lagos", "Hanoi"]),
    "json": ({}, [{"mood": x, "stars": stars} for stars, x in enumerate(LABELS)]),
    "trace": ({"labels": LABELS}, [["pos", x] for x in LABELS]),
}


@frozen
class Items:
    """The guess is right with the chance that its score gives: 91% of the time."""

    family: str = "choice"
    format: str = "jsonl"
    padding: int = 5
    """A text has 18 characters for each."""
    topical: bool = False
    """Whether a text's words tell its label, more or less."""
    rare: bool = False
    """Whether the first label is that of one item in 100, rather than one in 3."""
    paired: bool = False
    random_ids: bool = False
    distinct_texts: int | None = None
    distinct_labels: bool = False
    """Whether each item has a text or a record of its own, and a guessed number or box lies a little off."""

    def truth(self, number, slip=False):
        value = FAMILIES[self.family][1][(self._class_of(number) + slip) % 3]
        if self.distinct_labels and self.family in ("text", "json"):
            return f"{value}, order {number}" if self.family == "text" else value | {"order": number}
        return value

    def file(self, folder, count):
        path = folder / f"{self.family}-{count}-{crc32(repr(astuple(self)).encode())}.{self.format}"
        if not path.exists():
            _write_rows(path, self.rows(count))
        return path

    def rows(self, count, start=0):
        rng = np.random.default_rng(start)
        scores = (1 - 0.6 * rng.random(count) ** 6).round(6)
        slips = (rng.random(count) > scores).tolist()
        for number, slip, score in zip(range(start, start + count), slips, scores.tolist(), strict=True):
            guess = self._a_little_off(self.truth(number, slip), rng)
            row = {"id": self._id(number), "text": self._text(number, rng), "guess": guess, "score": score}
            yield row | {"system": ("old", "new")[number % 2], "prompt": number // 2} if self.paired else row

    def _id(self, number):
        return f"{crc32(str(number).encode()):08x}i{number}" if self.random_ids else f"i{number}"

    def _a_little_off(self, value, rng):
        if self.distinct_labels and self.family == "boxes3d":
            return [box | {"center": (0.01 * rng.random(3)).round(6).tolist()} for box in value]
        return value + 0.01 * rng.random() if self.distinct_labels and self.family == "number" else value

    def _class_of(self, number):
        if self.rare:
            return 1 + number % 2 if number % 100 else 0
        return number % 3

    def _text(self, number, rng):
        if self.topical:
            topics = np.where(rng.random(12) < 0.5, self._class_of(number), rng.integers(3, size=12))
            words = zip(topics.tolist(), rng.integers(30, size=12).tolist(), strict=True)
            return " ".join(f"{LABELS[topic]}{word}" for topic, word in words)
        return (
            f"review {number % self.distinct_texts if self.distinct_texts else number} "
            + "lorem ipsum dolor " * self.padding
        )


@frozen
class Case:
    items: Items = Items()
    contracts: list = field(factory=lambda: [RISK])
    """Each schema has these."""
    schemas: int = 1
    source: dict = field(factory=lambda: {"kind": "recorded", "label": "guess", "confidence": "score"})
    people: int = 1
    """How many share each batch of requests."""
    slips: float = 0.0
    """The share of people's answers that are wrong."""
    rounds: int = 12
    """The most batches that are answered."""
    purposes: tuple = ("calibration",)
    """Batches are answered while requests of these purposes are open."""
    days: int = 0
    """On each, 200 items have arrived and people have answered, before all but the first run is timed."""
    most_items: int = 1_000_000

    @property
    def is_stream(self):
        return any(contract.get("late_items") == "monitor" for contract in self.contracts)

    def answer(self, request_id, item_id):
        is_slip = crc32(request_id.encode()) < self.slips * 2**32
        return self.items.truth(int(item_id.partition("i")[2]), is_slip)

    def write(self, folder, count, store):
        """Write a study file into `folder`. The items, which studies share, go beside the folder."""
        family, names = self.items.family, ["label", *(f"label{number}" for number in range(1, self.schemas))]
        address = {"base_url": os.environ[MODEL_URL]} if self.source["kind"] == "llm" else {}
        study = {
            "store": store,
            "items": str(self.items.file(Path(folder).absolute().parent, count)),
            "schemas": [{"kind": family, "name": name, **FAMILIES[family][0]} for name in names],
            "cascade": [{"name": "model", **self.source, **address}],
            "contracts": [
                {"id": contract["kind"] + name.removeprefix("label"), "schema": name, **contract}
                for name in names
                for contract in self.contracts
            ],
            "seed": 1,
        }
        (Path(folder) / "study.yaml").write_text(json.dumps(study))


READING = ("calibration", "fill_in")
STREAM = RISK | {"late_items": "monitor"}
DIFFERENCE = {"kind": "difference", "label": "pos", "by": "system", "baseline": "old", "candidate": "new"}
CASES = {
    "main": Case(contracts=[RISK, {"kind": "ppi"}]),
    "stepwise": Case(contracts=[RISK | {"procedure": "stepwise"}]),
    "per_class": Case(contracts=[RISK | {"per_class": True}]),
    "ppi": Case(contracts=[{"kind": "ppi", "max_width": 0.05}]),
    "no_worse_than_human": Case(contracts=[{"kind": "no_worse_than_human"}]),
    "distributional": Case(contracts=[{"kind": "distributional"}]),
    "budget_first": Case(contracts=[{"kind": "budget_first", "human_labels": 500}]),
    "threshold_legacy": Case(contracts=[{"kind": "threshold_legacy", "threshold": 0.6}]),
    "recall": Case(Items(rare=True), [{"kind": "recall", "label": "pos", "at_least": 0.8}], purposes=READING),
    "precision": Case(Items(rare=True), [{"kind": "precision", "label": "pos", "at_least": 0.8}]),
    "difference": Case(Items(paired=True), [DIFFERENCE | {"pair": "prompt"}]),
    "learner": Case(Items(topical=True), source={"kind": "learner", "embedding": "none"}, rounds=40),
    "stream": Case(contracts=[STREAM]),
    "review": Case(slips=0.08, people=3),
    "extraction": Case(schemas=4, source={"kind": "llm", "model": "mock", "one_call": True}, most_items=10_000),
    "duplicates": Case(Items(distinct_texts=600)),
    "random_ids": Case(Items(random_ids=True)),
    "old_study": Case(days=30),
    "old_stream": Case(contracts=[STREAM], days=100),
    "long_texts": Case(Items(padding=1000), most_items=10_000),
    "many_schemas": Case(schemas=20, most_items=100_000),
    "many_people": Case(people=100),
    **{f"distinct_{f}": Case(Items(f, distinct_labels=True)) for f in ("boxes3d", "number", "text", "json")},
    **{family: Case(Items(family)) for family in FAMILIES if family != "choice"},
    **{f"{f}_file": Case(Items(format=f)) for f in ("csv", "csv.gz", "tsv", "json", "parquet", "xlsx")},
}


def _write_rows(path, rows):
    names, format = ["id", "text", "guess", "score"], path.name.partition(".")[2]
    if format == "parquet":
        import pyarrow.parquet

        return pyarrow.parquet.write_table(pyarrow.Table.from_pylist(list(rows)), path)
    if format == "xlsx":
        import openpyxl

        sheet = (book := openpyxl.Workbook(write_only=True)).create_sheet()
        sheet.append(names)
        for row in rows:
            sheet.append(list(row.values()))
        return book.save(path)
    with (gzip.open if format.endswith(".gz") else open)(path, "wt", newline="") as file:
        if format == "json":
            json.dump(list(rows), file)
        elif format == "jsonl":
            file.writelines(json.dumps(row) + "\n" for row in rows)
        else:
            writer = csv.DictWriter(file, names, delimiter="\t" if format == "tsv" else ",")
            writer.writeheader()
            writer.writerows(rows)
