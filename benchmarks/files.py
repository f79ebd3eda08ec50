"""CPU time and memory of reading each format, and of starting the command: python benchmarks/files.py [ITEMS]."""

import csv
import gzip
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

COLUMNS = ["id", "text", "guess", "score"]
FORMATS = ["csv", "csv.gz", "jsonl", "json", "parquet", "xlsx"]
MOST_IN_A_WORKBOOK = 100_000
READ = """
import sys
from pathlib import Path
from labelproof.core.media import Media
from labelproof.files.items import read_items
batches = read_items(sys.argv[1], fields={"text": "text"}, media=Media(Path()))
assert sum(len(batch.ids) for batch in batches) == int(sys.argv[2])
"""


def write(path, count):
    text = "Review {}, which runs to about the length of one ordinary sentence."
    rows = ([str(i), text.format(i), "positive" if i % 3 else "negative", i * 0.618 % 1] for i in range(count))
    objects = (dict(zip(COLUMNS, row, strict=True)) for row in rows)
    if path.suffix == ".parquet":
        import pyarrow.parquet

        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(list(objects)), path)
    elif path.suffix == ".xlsx":
        import openpyxl

        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in (COLUMNS, *rows):
            sheet.append(row)
        book.save(path)
    elif path.suffix == ".json":
        path.write_text(json.dumps(list(objects)))
    elif path.suffix == ".jsonl":
        path.write_text("\n".join(map(json.dumps, objects)))
    else:
        with (gzip.open if path.suffix == ".gz" else open)(path, "wt", newline="") as file:
            csv.writer(file).writerows([COLUMNS, *rows])


def measure(*args, folder=None):
    """The CPU seconds and peak megabytes of one Python process, with bytecode cached as in an installed package."""
    cached = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(Path(tempfile.gettempdir()) / "labelproof-pyc")}
    command = [sys.executable, *map(str, args)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=folder, env=os.environ | cached)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, command
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main(count):
    with tempfile.TemporaryDirectory() as folder:
        measure(__file__, "--write", Path(folder, "small.csv"), 1000)
        measure("-m", "labelproof", "init", "small.csv", "--no-learner", folder=folder)
        measure("-m", "labelproof", "run", "--pilot", 50, folder=folder)
        starts = {
            "python -c pass": ("-c", "pass"),
            "labelproof --help": ("-m", "labelproof", "--help"),
            "labelproof status": ("-m", "labelproof", "status"),
            "its libraries alone": ("-c", "import sqlalchemy.dialects.sqlite, click, cattrs, orjson, yaml"),
        }
        best = {name: min(measure(*args, folder=folder)[0] for _ in range(7)) for name, args in starts.items()}
        for name, seconds in best.items():
            print(f"{name:<22}{seconds:6.3f} s  {seconds / best['python -c pass']:4.1f} times")
        for format in FORMATS:
            path, items = Path(folder, f"items.{format}"), min(count, MOST_IN_A_WORKBOOK) if format == "xlsx" else count
            measure(__file__, "--write", path, items)
            seconds, megabytes = measure("-c", READ, path, items)
            print(f"{format:<8}{items:>10,} items  {seconds:6.2f} s  {megabytes:4.0f} MB")
            path.unlink()


if __name__ == "__main__":
    if sys.argv[1:2] == ["--write"]:  # in a process of its own, since a child's peak memory starts at its parent's
        write(Path(sys.argv[2]), int(sys.argv[3]))
    else:
        main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
