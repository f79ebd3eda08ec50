"""The study that `time_potato.py` times, with Potato beside it in one run.

python -m benchmarks.speed.potato POTATO_PYTHON finds that script in LABELPROOF_DATA/../peers.
"""

import json
import os
import random
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

LABELS = ["pos", "neg", "neu"]
ANSWERS = 500
LEAST_RATIO = 14


def our_study(folder):
    """Import, load, run, 500 answers one by one, certify, run, status and export. Batches are planned as they end."""
    started = time.process_time()
    from labelproof import PPI, Cascade, Choice, SelectiveRisk, Study
    from labelproof.sources import Recorded

    study = Study(
        f"{folder}/study.db",
        schemas=[Choice("s", LABELS)],
        cascade=Cascade(Recorded("m", label="pred.label", confidence="pred.confidence")),
        contracts=[SelectiveRisk("risk", schema="s", error=0.1), PPI("prev", schema="s")],
        seed=1,
    )
    study.add_items(f"{folder}/../items.jsonl")
    answered = 0
    while answered < ANSWERS:
        study.run()
        requests = study.requests(limit=ANSWERS - answered)
        assert requests
        for request in requests:
            study.answer({request.id: LABELS[random.Random(int(request.item_id[1:])).randrange(3)]}, annotator="u")
        answered += len(requests)
    study.certify()
    study.run()
    study.status()
    study.export(f"{folder}/export")
    return time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def ours(script, items, tries):
    """The least CPU seconds of a few fresh processes, and their peak megabytes."""
    with TemporaryDirectory() as data:
        subprocess.run([sys.executable, script, "--write", data, str(items), "field"], check=True)
        results = []
        for _ in range(tries):
            with TemporaryDirectory(dir=data) as folder:
                results.append(json.loads(subprocess.check_output([sys.executable, __file__, "--ours", folder])))
    return min(results)


def main(potato_python):
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # as Potato's code was compiled when it was installed
    script = Path(os.environ["LABELPROOF_DATA"]).parent / "peers" / "time_potato.py"
    subprocess.run([potato_python, script, "1000"], check=True, capture_output=True)  # a cold run does not count
    theirs = json.loads(subprocess.check_output([potato_python, script, "100000"]).splitlines()[-1])
    seconds, peak = sum(step["cpu_s"] for step in theirs["steps"].values()), theirs["peak_rss_mb"]
    small, large = ours(script, 100_000, 3), ours(script, 1_000_000, 1)
    print(f"Potato,       100,000 items: {seconds:5.1f} CPU s, {peak:4.0f} MB")
    print(f"labelproof,   100,000 items: {small[0]:5.1f} CPU s, {small[1]:4.0f} MB", end="; ")
    print(f"{seconds / small[0]:.1f} times less CPU, {small[1] / peak:.0%} of the memory")
    print(f"labelproof, 1,000,000 items: {large[0]:5.1f} CPU s, {large[1]:4.0f} MB", end="; ")
    print(f"{large[0] / small[0]:.1f} times as long")
    if seconds / small[0] < LEAST_RATIO:
        sys.exit(f"That is less than {LEAST_RATIO} times, and behind the documented figure.")


if __name__ == "__main__":
    print(json.dumps(our_study(sys.argv[2]))) if sys.argv[1] == "--ours" else main(sys.argv[1])
