import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from labelproof import Study
from labelproof.cli import main
from tests.servers import OWNER, serving
from tests.studies import answer_all, make_items, other

ITEMS = make_items(1000, doubt=0.9, power=5)
STUDY = """\
store: study.db
items: items.csv
seed: 1
schemas: [{kind: choice, name: sentiment, labels: [positive, negative]}]
cascade: [{kind: function, name: model, function: "model.py:predict"}]
contracts:
  - {kind: selective_risk, id: accuracy, schema: sentiment, error: 0.1}
  - {kind: ppi, id: shares, schema: sentiment}
humans: {audit_rate: 0.05, fill_in: false}
"""
MODEL = """\
def predict(item):
    guess, score, truth = item["text"].split()
    return {answer}
"""
RECORDED = "kind: recorded, name: model, label: guess, confidence: score"


def write_items(folder, items):
    with (folder / "items.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, items[0])
        writer.writeheader()
        writer.writerows(item | {"text": "{guess} {score} {truth}".format(**item)} for item in items)


def write_model(folder, answer="guess, float(score)"):
    (folder / "model.py").write_text(MODEL.format(answer=answer))


def edit(folder, old, new):
    text = (folder / "study.yaml").read_text()
    assert old in text
    (folder / "study.yaml").write_text(text.replace(old, new))


def prepare(folder, items=ITEMS):
    (folder / "study.yaml").write_text(STUDY)
    write_items(folder, items)
    write_model(folder)


def label(folder, items=ITEMS, purposes=("calibration",), **options):
    with Study.from_file(folder / "study.yaml", **options) as study:
        answer_all(study, items, purposes)


@pytest.fixture(scope="module")
def certified(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("checkout") / "project").mkdir()
    prepare(folder)
    with Study.from_file(folder / "study.yaml") as study:
        study.run(pilot=120)
    label(folder)
    return folder


@pytest.fixture
def folder(certified, tmp_path):
    """A fresh checkout elsewhere, as on a CI machine."""
    return shutil.copytree(certified, tmp_path / "workspace")


@pytest.fixture
def check(capsys):
    def run(folder, *options, status, study="study.yaml"):
        code, output = main(["check", str(folder / study), *map(str, options)]), "".join(capsys.readouterr())
        assert code == status, output
        return output

    return run


def test_it_exits_0_when_all_is_met_and_changes_nothing(folder, check):
    with Study(folder / "study.db") as study:
        before = study.engine.evidence(reveal=False)
        assert "With 90% confidence" in check(folder, status=0)
        check(folder, status=0, study="study.db")
        check(folder, "--dev", status=0)
        assert study.engine.evidence(reveal=False) == before
        study.assert_met()


def test_it_exits_3_when_more_labels_are_needed(tmp_path, check):
    prepare(tmp_path)
    label(tmp_path, purposes=())
    output = check(tmp_path, status=3)
    assert "Target, not proved" in output
    with Study.from_file(tmp_path / "study.yaml") as study, pytest.raises(AssertionError) as failure:
        study.assert_met()
    assert str(failure.value) == output.strip()
    write_model(tmp_path, "truth")
    assert "dev labels" in check(tmp_path, "--dev", status=3)


def test_it_exits_3_while_late_items_are_untested(folder, check):
    write_items(folder, [*ITEMS, *make_items(20, prefix="late")])
    edit(folder, "  - {kind: ppi, id: shares, schema: sentiment}\n", "")
    assert "the items in" in check(folder, status=1)
    label(folder, purposes=())
    assert "20 items added or edited later are not covered" in check(folder, status=3)


def test_it_does_not_pass_on_answers_that_no_run_has_taken_in(folder, check):
    with Study(folder / "study.db") as study:
        request = study.requests()[0]
        study.answer({request.id: request.item["text"].split()[2]})
    assert "Run the study" in check(folder, status=3)


def test_it_exits_1_when_a_contract_is_infeasible(tmp_path, check):
    prepare(tmp_path, items := [item | {"score": 0.9} for item in make_items(800, doubt=1, power=1)])
    label(tmp_path, items)
    assert "infeasible" in check(tmp_path, status=1)


def test_it_exits_1_when_audits_refute_a_contract_even_before_a_run(folder, check):
    with Study(folder / "study.db") as study:
        study.answer({r.id: other(r.item["text"].split()[0]) for r in study.requests() if r.purpose == "audit"})
    assert "It is violated" in check(folder, status=1)


def test_it_exits_1_when_a_contract_is_stale(folder, check):
    write_model(folder, "guess, float(score) ** 2")
    with Study.from_file(folder / "study.yaml") as study:
        study.engine.define(study.definition())
    assert "It is stale" in check(folder, status=1)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda folder: edit(folder, "error: 0.1", "error: 0.2"), "contracts (accuracy)"),
        (lambda folder: edit(folder, "negative]", "negative, neutral]"), "schemas (sentiment)"),
        (lambda folder: write_model(folder, "truth"), "sources (model)"),
        (lambda folder: write_items(folder, ITEMS[1:]), "items.csv"),
    ],
)
def test_it_exits_1_when_the_files_differ_from_what_was_certified(folder, check, change, named):
    change(folder)
    assert named in check(folder, status=1)
    check(folder, status=0, study="study.db")


@pytest.mark.parametrize(
    ("floor", "status", "words"),
    [
        ("contract: accuracy, coverage: 0.5", 0, "the floor is 50%"),
        ("contract: accuracy, coverage: 1", 1, "the floor is 100%"),
        ("contract: shares, label: positive, at_least: 0.3, at_most: 0.7", 0, "at least 30.0% and at most 70.0%"),
        ("contract: shares, label: positive, at_least: 0.5", 1, "whole interval"),
        ("contract: shares, label: negative, at_most: 0.5", 1, "whole interval"),
        ("contract: shares, label: neutral, at_most: 0.5", 2, "positive, negative"),
        ("contract: shares, coverage: 0.5", 2, "needs a contract of kind"),
        ("contract: acuracy, coverage: 0.5", 2, "no such contract"),
        ("contract: accuracy, coverage: 80", 2, "from 0 to 1"),
    ],
)
def test_floors(folder, check, floor, status, words):
    edit(folder, "seed: 1", f"seed: 1\nfloors: [{{{floor}}}]")
    assert words in check(folder, status=status)


@pytest.mark.parametrize("options", [(), ("--dev",)])
def test_it_exits_2_and_creates_nothing_where_the_study_is_missing(folder, check, options):
    for path in folder.glob("study.db*"):
        path.unlink()
    assert "count its looks from 1 again" in check(folder, *options, "--junit", folder / "junit.xml", status=2)
    assert not list(folder.glob("study.db*"))
    assert ElementTree.parse(folder / "junit.xml").getroot().get("errors") == "1"


def test_an_unforeseen_error_exits_2_and_not_1(folder, check, monkeypatch):
    monkeypatch.setattr(Study, "check", lambda *_, **__: 1 / 0)
    assert "ZeroDivisionError" in check(folder, status=2)


def test_it_writes_junit_and_appends_a_summary(folder, check):
    edit(folder, "seed: 1", "seed: 1\nfloors: [{contract: accuracy, coverage: 1}]")
    (summary := folder / "summary.md").write_text("earlier step\n")
    output = check(folder, "--junit", folder / "reports/junit.xml", "--summary", summary, "--json", status=1)
    suite = ElementTree.parse(folder / "reports/junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("3", "1")
    assert [case.get("name") for case in suite if case.find("failure") is not None] == ["accuracy coverage"]
    assert summary.read_text().startswith("earlier step\n## labelproof check of study: failed\n")
    assert [each["result"] for each in json.loads(output)["checks"]] == ["passed", "passed", "failed"]


@pytest.mark.parametrize(
    ("answer", "status", "words"),
    [
        ("truth, 0.9", 0, "Its error is about 0.0%"),
        ("guess, 0.9", 0, "0 became wrong and 0 became right"),
        ('"positive", 0.9', 1, "significantly worse"),
        ("None", 1, "significantly worse"),
        ("1 / 0", 2, "division by zero"),
    ],
)
def test_dev_fails_a_source_that_is_significantly_worse_and_changes_nothing(folder, check, answer, status, words):
    write_model(folder, answer)
    with Study(folder / "study.db") as study:
        before = study.status()
        assert words in check(folder, "--dev", status=status)
        assert study.status() == before


def test_dev_does_not_pass_a_changed_source_on_labels_that_could_miss_ten_points(tmp_path, check):
    prepare(tmp_path)
    with Study.from_file(tmp_path / "study.yaml") as study:
        study.run(pilot=30)
        study.answer({request.id: request.item["text"].split()[2] for request in study.requests()})
    assert "No source has changed" in check(tmp_path, "--dev", status=0)
    write_model(tmp_path, "guess, 0.9")
    output = check(tmp_path, "--dev", status=3)
    assert "80% of the time is 21.5 points" in output and "a pilot of about 100" in output

    write_model(tmp_path)
    with Study.from_file(tmp_path / "study.yaml") as study:
        study.run(pilot=100)
        study.answer({request.id: request.item["text"].split()[2] for request in study.requests()})
    write_model(tmp_path, "guess, 0.9")
    assert "is 7 points" in check(tmp_path, "--dev", status=0)


def test_dev_reads_newly_recorded_answers_from_the_item_file(folder, check):
    edit(folder, 'kind: function, name: model, function: "model.py:predict"', RECORDED)
    check(folder, "--dev", status=0)
    write_items(folder, [item | {"guess": "positive"} for item in ITEMS])
    assert "significantly worse" in check(folder, "--dev", status=1)


@pytest.mark.slow
def test_a_readers_token_is_enough(tmp_path, check):
    prepare(tmp_path)
    with serving(tmp_path) as server:
        edit(tmp_path, "study.db", url := server.study("reviews")["location"])
        check(tmp_path, "--token", OWNER, status=2)
        label(tmp_path, token=OWNER)
        with Study(url, token=OWNER) as study:
            reader = study.engine.create_token("reader", "ci").token
        assert main(["check", url, "--token", reader]) == 0
        check(tmp_path, "--token", reader, status=0)
        write_model(tmp_path, "None")
        check(tmp_path, "--token", reader, "--dev", status=1)
        check(tmp_path, "--token", "wrong", status=2)


@pytest.mark.slow
def test_the_commands_of_the_example_workflow_run(folder):
    workflow = yaml.safe_load((Path(__file__).parents[2] / "examples/ci/labelproof.yml").read_text())
    commands = [step.get("run", "") for job in workflow["jobs"].values() for step in job["steps"]]
    script = "\n".join(command for command in commands if command.startswith("labelproof"))
    variables = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "GITHUB_STEP_SUMMARY": "summary.md"}
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )
    assert (done.returncode, "Verified" in done.stdout) == (0, True), done.stdout + done.stderr
    assert (folder / "summary.md").read_text().count(": passed") == 3
