"""One study from its first run to a verified export, through Python, the command line or HTTP.

Each study is timed in a process of its own: python -m benchmarks.speed.interfaces INTERFACE CASE ITEMS FOLDER
"""

import csv
import json
import os
import resource
import subprocess
import sys
import time
from contextlib import ExitStack
from itertools import cycle, islice
from math import ceil
from pathlib import Path

from .cases import CASES

FEWEST_PEOPLE = 5
ITEMS_A_DAY, DECIDED_AT_ONCE = 200, 1000


def usage_of(pid):
    """A process's CPU seconds, from all its threads, and its peak megabytes."""
    seconds = time.clock_gettime(((~pid) << 3) | 2)  # Linux's clock id for another process's CPU time
    peak = next(line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.startswith("VmHWM"))
    return seconds, int(peak.split()[1]) / 1024


class ThroughPython:
    repeats = 9

    def __init__(self, case, items, stack):
        from labelproof import Study

        self.case, self.pids = case, [os.getpid()]
        case.write(".", items, self.store(stack))
        self.study = Study.from_file("study.yaml")
        self.run, self.status, self.certify = self.study.run, self.study.status, self.study.certify
        self.certificate, self.agreement = self.study.certificate, self.study.agreement
        self.team, self.decide = self.study.team, self.study.decide

    def store(self, stack):
        return "study.db"

    def usage(self):
        seconds, peaks = zip(*map(usage_of, self.pids), strict=True)
        return sum(seconds), max(peaks)

    def requests(self, person, limit):
        return [(request.id, request.item_id) for request in self.study.requests(person, limit)]

    def answer(self, person, requests):
        self.study.answer({request: self.case.answer(request, item) for request, item in requests}, person)

    def export(self):
        self.study.export("out")

    def verify(self):
        from labelproof import verify

        assert verify("out")

    def pages(self):
        return {}


class ThroughHttp(ThroughPython):
    """The client's and the server's CPU time together, and the larger of their peaks."""

    def store(self, stack):
        from tests.servers import OWNER, serving

        self.server = stack.enter_context(serving(".", "--rate", "100000"))
        self.pids.append(self.server.process.pid)
        os.environ["LABELPROOF_TOKEN"] = OWNER
        return self.server.study()["location"]

    def pages(self):
        from tests.pages import Visitor

        url, invitation = self.server.study()["location"], self.study.engine.create_token("annotator", "kim")
        owner, annotator = (
            Visitor(f"{url}/admin#{os.environ['LABELPROOF_TOKEN']}"),
            Visitor(f"{url}/label#{invitation.token}"),
        )
        return {
            "admin page": lambda: [
                owner.get(part, timeout=600).raise_for_status() for part in ("admin", "admin/details")
            ],
            "labelling page": lambda: (annotator.get("label").raise_for_status(), annotator.sync()),
        }


class ThroughCommands:
    repeats = 3

    def __init__(self, case, items, stack):
        self.case = case
        case.write(".", items, "study.db")
        for command in ("run", "status", "certify", "certificate", "agreement", "team", "export"):
            setattr(self, command, lambda command=command: self.call(command, "--json"))

    def usage(self):
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return used.ru_utime + used.ru_stime, used.ru_maxrss / 1024

    def call(self, *arguments, lines=None):
        command = [sys.executable, "-m", "labelproof", *arguments]
        done = subprocess.run(command, input=lines, capture_output=True, text=True)
        is_unmet = done.returncode == 1 and arguments[0] in ("run", "certify") and not done.stderr
        assert done.returncode == 0 or is_unmet, done.stdout + done.stderr
        return done.stdout

    def requests(self, person, limit):
        listed = json.loads(self.call("requests", "--json", "--annotator", person, "--limit", str(limit)))
        return [(request["id"], request["item_id"]) for request in listed]

    def answer(self, person, requests):
        labels = ((request, self.case.answer(request, item)) for request, item in requests)
        with open("answers.csv", "w", newline="") as file:
            rows = ((request, label if isinstance(label, str) else json.dumps(label)) for request, label in labels)
            csv.writer(file).writerows([("request_id", "label"), *rows])
        self.call("answer", "answers.csv", "--annotator", person)

    def decide(self, rows):
        self.call("decide", lines="".join(json.dumps(row) + "\n" for row in rows))

    def verify(self):
        self.call("verify", "out")

    def pages(self):
        return {}


INTERFACES = {"python": ThroughPython, "cli": ThroughCommands, "http": ThroughHttp}


def measure(through, case, items):
    """CPU seconds by step. Quick steps give the least of several tries, and a step with nothing to do gives None."""
    people = [f"person {number}" for number in range(max(FEWEST_PEOPLE, case.people))]

    def timed(step, *arguments):
        before = through.usage()[0]
        step(*arguments)
        return through.usage()[0] - before

    def least(step, *arguments):
        return min(timed(step, *arguments) for _ in range(through.repeats))

    seconds = {"first run": timed(through.run)}
    if case.days:
        items = _age(case, items)
        seconds["a day's run"] = timed(through.run)
    seconds["status"], seconds["idle run"] = least(through.status), least(through.run)
    seconds["requests"] = least(through.requests, people[0], 20)
    singly = through.requests(people[0], through.repeats)
    seconds["one answer"] = min((timed(through.answer, people[0], [request]) for request in singly), default=None)
    seconds["sample"] = timed(_answer_sample, through, case, cycle(people))
    if case.is_stream:
        arriving = case.items.rows(through.repeats + DECIDED_AT_ONCE, start=items)
        seconds["decide one"] = min(timed(through.decide, [row]) for row in islice(arriving, through.repeats))
        seconds["decide 1,000"] = timed(through.decide, list(arriving))
    for step in ("certify", "certificate", "agreement", "team", "export", "verify"):
        seconds[step] = timed(getattr(through, step))
    return seconds | {name: timed(step) for name, step in through.pages().items()}


def _answer_sample(through, case, people):
    """Answer the batches, with as many people as they need."""
    for _ in range(case.rounds):
        if not (count := _open_requests(through.status(), case.purposes)):
            break
        for person in islice(people, min(count, case.people)):
            if requests := through.requests(person, ceil(count / case.people)):
                through.answer(person, requests)
        through.run()


def _open_requests(status, purposes):
    if isinstance(status, str):
        opened = [schema["open_requests"] for schema in json.loads(status)["schemas"].values()]
    else:
        opened = [schema.open_requests for schema in status.schemas.values()]
    return sum(counts.get(purpose, 0) for counts in opened for purpose in purposes)


def _age(case, items):
    """Live through the case's days, up to the arrival of the last one's items. Returns how many items there are."""
    from labelproof import Study

    with Study.from_file("study.yaml") as study:
        for _ in range(case.days):
            study.run()
            while requests := [request for request in study.requests(limit=500) if request.purpose != "fill_in"]:
                study.answer({request.id: case.answer(request.id, request.item_id) for request in requests}, "earlier")
                study.run()
            study.add_items(case.items.rows(ITEMS_A_DAY, start=items))
            items += ITEMS_A_DAY
    return items


if __name__ == "__main__":
    interface, case, items, folder = sys.argv[1:]
    sys.path.insert(0, os.getcwd())
    os.chdir(folder)
    with ExitStack() as stack:
        through = INTERFACES[interface](CASES[case], int(items), stack)
        print(json.dumps({"seconds": measure(through, CASES[case], int(items)), "peak": through.usage()[1]}))
