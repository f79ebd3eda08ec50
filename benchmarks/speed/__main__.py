"""Time whole studies, and fail if one has fallen behind docs/benchmarks.md: python -m benchmarks.speed"""

import argparse
import json
import os
import subprocess
import sys
from itertools import product
from tempfile import TemporaryDirectory

from .cases import CASES, MODEL_URL
from .figures import DOCUMENT, QUICK, as_row, documented_rows, regressions, yardstick
from .interfaces import INTERFACES
from .model import mock_model


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=list(INTERFACES))
    parser.add_argument("--sizes", nargs="+", type=int, default=[1000, 100_000, 1_000_000])
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package is compiled already
    options, header = parser.parse_args(), None
    documented, behind = list(documented_rows(DOCUMENT.read_text())), []
    print(f"CPU seconds; milliseconds for {', '.join(QUICK)}.")
    with TemporaryDirectory() as data, mock_model() as url:
        os.environ[MODEL_URL] = url
        for interface, case in product(options.interfaces, options.cases):
            for size in dict.fromkeys(min(size, CASES[case].most_items) for size in options.sizes):
                try:
                    row = time_study(interface, case, size, data)
                except subprocess.CalledProcessError:  # its traceback is shown, and hours of other studies go on
                    behind.append(f"{interface}, {case}, {size:,}: it failed")
                    continue
                if header != (header := list(row)):
                    print(f"\n| {' | '.join(header)} |\n{'| --- ' * len(header)}|")
                print(f"| {' | '.join(row.values())} |", flush=True)
                behind += regressions(row, documented)
    sys.exit("\n".join(["\nBehind the documented figures:", *behind]) if behind else 0)


def time_study(interface, case, size, data):
    with TemporaryDirectory(dir=data) as folder:
        CASES[case].write(folder, size, "")  # the items, so that writing them is in no measured process
        command = [sys.executable, "-m", "benchmarks.speed.interfaces", interface, case, str(size), folder]
        before = yardstick()
        found = json.loads(subprocess.check_output(command))
    return as_row(interface, case, size, found, (before + yardstick()) / 2)


main()
