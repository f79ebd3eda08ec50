"""Rows of figures as docs/benchmarks.md has them, and how a run falls behind those.

Machines differ, and so does one machine from hour to hour. So a time counts as a multiple of the yardstick, a fixed
job that is timed beside each study.
"""

import json
import sqlite3
import time
from contextlib import closing
from pathlib import Path

DOCUMENT = Path(__file__).parents[2] / "docs" / "benchmarks.md"
KEYS = ("interface", "case", "items")
MOST_TIME, MOST_MEMORY = 1.6, 1.15
"""A figure may be this many times the documented one."""
NOISE = {"s": 0.15, "ms": 1.5}
"""Times this much higher are no regression, however small they were."""
QUICK = ("status", "idle run", "requests", "one answer", "decide one")
"""These are given in milliseconds, and the other steps in seconds."""


def yardstick():
    """The CPU seconds that the standard library takes to store 20,000 rows as JSON, and to read them back."""
    started = time.process_time()
    rows = ((f"i{n}", json.dumps({"text": f"review {n} " * 10, "score": n / 7})) for n in range(20_000))
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE items (id TEXT PRIMARY KEY, row TEXT)")
        database.executemany("INSERT INTO items VALUES (?, ?)", rows)
        for (row,) in database.execute("SELECT row FROM items"):
            json.loads(row)
    return time.process_time() - started


def as_row(interface, case, items, found, yardstick_seconds):
    """One study's cells, by column."""
    times = {step: _cell(step, seconds) for step, seconds in found["seconds"].items()}
    rest = {"peak MB": f"{found['peak']:.0f}", "yardstick": f"{yardstick_seconds:.3f}"}
    return dict(zip(KEYS, (interface, case, f"{items:,}"), strict=True)) | times | rest


def _cell(step, seconds):
    if seconds is None:
        return ""
    return f"{1000 * seconds:.1f}" if step in QUICK else f"{seconds:.2f}"


def documented_rows(text):
    """The rows of every table that begins with the columns KEYS."""
    header = []
    for line in text.splitlines():
        cells = [cell.strip(" `") for cell in line.strip("|").split("|")]
        if not line.startswith("|"):
            header = []
        elif tuple(cells[: len(KEYS)]) == KEYS:
            header = cells
        elif header and cells[0] != "---":
            yield {name: cell for name, cell in zip(header, cells, strict=True) if cell}


def regressions(row, documented):
    study = ", ".join(row[key] for key in KEYS)
    for stated in (other for other in documented if all(other[key] == row[key] for key in KEYS)):
        pace = float(row["yardstick"]) / float(stated["yardstick"])
        for name in (name for name in stated if row.get(name) and name not in (*KEYS, "yardstick")):
            if float(row[name]) > _limit(name, float(stated[name]), pace):
                yield f"{study}: {name} is {row[name]}, against {stated[name]} at {pace:.2f} times the yardstick"
    if row["case"] == "main" and row["items"] == "1,000,000" and float(row["verify"]) > 1.1 * float(row["first run"]):
        yield f"{study}: verify takes over a tenth longer than the first run"


def _limit(name, stated, pace):
    if name == "peak MB":
        return MOST_MEMORY * stated
    return pace * max(MOST_TIME * stated, stated + NOISE["ms" if name in QUICK else "s"])
