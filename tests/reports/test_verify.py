"""Every kind of tampering, by a forger who also refreshes the digests and rewrites the certificate's other forms."""

import csv
import json
import re
import shutil

import pytest
from attrs import evolve

from labelproof import NotFoundError, verify
from labelproof.cli import main
from labelproof.core.codec import from_json
from labelproof.planning.facts import state_from
from labelproof.planning.rounds import round_key
from labelproof.reports.card import dataset_card
from labelproof.reports.certificate import Certificate
from labelproof.reports.export import fingerprint
from labelproof.reports.facts_file import read_facts
from labelproof.reports.rows import Layout, line_digests
from tests.studies import answer_all, make_items, make_study, other


class Forger:
    def __init__(self, folder):
        self.folder = folder
        self.facts = json.loads((folder / "evidence/facts.json").read_text())
        self.certificate = json.loads((folder / "certificate.json").read_text())
        self.lines = [json.loads(line) for line in (folder / "labels.jsonl").read_text().splitlines()]
        with (folder / "labels.csv").open(newline="") as file:
            self.table = list(csv.DictReader(file))
        self.schema = self.facts["schemas"]["sentiment"]
        self.look = self.entries("look")[-1]
        self.row = next(i for i, line in enumerate(self.lines) if line["sentiment_origin"] == "machine")

    def entries(self, kind):
        return [entry["body"] for entry in self.schema["journal"] if entry["kind"] == kind]

    def drop(self, body):
        self.schema["journal"] = [entry for entry in self.schema["journal"] if entry["body"] is not body]

    def an_error(self):
        """The place in the last look's sample of an item that the machine got wrong."""
        return self.look["losses"].index(1.0)

    def save(self, digests=True):
        lines = [json.dumps(line, separators=(",", ":")).encode() + b"\n" for line in self.lines]
        (self.folder / "labels.jsonl").write_bytes(b"".join(lines))
        with (self.folder / "labels.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, self.table[0])
            writer.writeheader()
            writer.writerows(self.table)
        if not digests:
            return verify(self.folder)
        (self.folder / "evidence/rows.txt").write_text(line_digests(lines))
        (self.folder / "evidence/facts.json").write_text(json.dumps(self.facts))
        evidence = read_facts(self.folder)
        self.entries("round")[-1]["key"] = round_key(state_from(evidence, "sentiment"))
        (self.folder / "evidence/facts.json").write_text(json.dumps(self.facts))
        certificate = evolve(from_json(json.dumps(self.certificate), Certificate), fingerprint=fingerprint(self.folder))
        layout = from_json((self.folder / "evidence/columns.json").read_text(), Layout)
        (self.folder / "certificate.json").write_text(certificate.to_json())
        (self.folder / "certificate.md").write_text(certificate.to_markdown())
        (self.folder / "certificate.html").write_text(certificate.to_html())
        (self.folder / "README.md").write_text(dataset_card(certificate, layout, "labels.jsonl"))
        return verify(self.folder)


@pytest.fixture(scope="module")
def original(finished, tmp_path_factory):
    return finished.export(tmp_path_factory.mktemp("export")).folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


@pytest.fixture
def forger(folder):
    return Forger(folder)


def assert_names(result, cause, *words):
    assert not result
    texts = [problem.text for problem in result.problems if problem.cause == cause]
    assert any(all(word in text for word in words) for text in texts), str(result)


def test_the_forgers_rewriting_alone_breaks_nothing(forger):
    assert [look["number"] for look in forger.entries("look")][:2] == [1, 2]
    assert (result := forger.save()), str(result)


def test_rows_may_be_sorted_and_saved_with_other_line_endings(forger):
    forger.lines.reverse()
    forger.table.sort(key=lambda row: row["text"])
    for name in ("certificate.md", "README.md", "evidence/rows.txt", "evidence/columns.json"):
        (forger.folder / name).write_bytes((forger.folder / name).read_bytes().replace(b"\n", b"\r\n"))
    assert (result := forger.save(digests=False)), str(result)


@pytest.mark.parametrize(("files", "name"), [(["table"], "labels.csv"), (["lines", "table"], "labels.jsonl")])
def test_a_changed_label_is_named(forger, files, name):
    for row in (getattr(forger, file)[forger.row] for file in files):
        row["sentiment"] = other(row["sentiment"])
    assert_names(forger.save(), "label", repr(row["id"]), name)


def test_a_machine_label_cannot_pass_for_a_persons(forger):
    forger.lines[forger.row]["sentiment_origin"] = "human"
    assert_names(forger.save(), "label", "sentiment_origin")


def test_a_changed_item_is_named(forger):
    forger.lines[7]["text"] = forger.table[7]["text"] = "another review"
    assert_names(forger.save(digests=False), "item", "'i7'", "not as it was certified")


def test_an_item_that_differs_between_the_files_is_named(forger):
    forger.lines[7]["text"] = "another review"
    assert_names(forger.save(), "item", "'i7'", "differs between")


def test_an_item_changed_everywhere_is_caught_by_the_published_fingerprint(forger):
    forger.lines[7]["text"] = forger.table[7]["text"] = "another review"
    forger.save()
    assert_names(verify(forger.folder, forger.certificate["fingerprint"]), "file", "not the export that was published")


def test_added_repeated_and_dropped_items_are_named(forger):
    for rows in (forger.lines, forger.table):
        rows += [rows[0] | {"id": "new"}, rows[1]]
        del rows[-3]
    result = forger.save()
    for file in ("labels.csv", "labels.jsonl"):
        assert_names(result, "item", "'i999'", "dropped", file)
    assert_names(result, "item", "'new'", "added")
    assert_names(result, "item", "'i1'", "repeated")


@pytest.mark.parametrize("last", [False, True])
def test_a_dropped_sample_row_is_named(forger, last):
    at = -1 if last else forger.an_error()
    position = forger.look["sample"].pop(at)
    forger.look["losses"].pop(at)
    assert_names(forger.save(), "sample", f"'i{position}'", "drops")


def test_a_dropped_answer_is_named(forger):
    position = forger.look["sample"][forger.an_error()]
    forger.schema["answers"] = [answer for answer in forger.schema["answers"] if answer["position"] != position]
    assert_names(forger.save(), "sample", f"'i{position}'", "was dropped")


def test_a_changed_answer_is_named(forger):
    position = forger.look["sample"][forger.an_error()]
    answer = next(answer for answer in forger.schema["answers"] if answer["position"] == position)
    answer["value"] = other(answer["value"])
    assert_names(forger.save(), "sample", f"'i{position}'", "was changed")


def test_an_error_cannot_be_moved_into_dev(forger):
    dev = forger.entries("dev")[-1]
    errors = [position for position, loss in zip(forger.look["sample"], forger.look["losses"], strict=True) if loss]
    dev["positions"] += errors
    dev["probabilities"] += dev["probabilities"][:1] * len(errors)
    assert_names(forger.save(), "sample", "is in dev")


def test_audits_cannot_be_swapped_or_their_answers_dropped(forger):
    position = forger.entries("audited")[-1]["positions"].pop(0)
    forger.schema["answers"] = [answer for answer in forger.schema["answers"] if answer["position"] != position]
    result = forger.save()
    assert_names(result, "sample", "audits", "not those that the seed draws")
    assert_names(result, "sample", f"'i{position}' (audit) was dropped")


def test_a_look_cannot_be_stretched_over_late_items(tmp_path):
    study, items = make_study(), make_items(600)
    study.add_items(items)
    answer_all(study, items)
    study.add_items(make_items(5, prefix="late"))
    study.run()
    forger = Forger(study.export(tmp_path).folder)
    forger.entries("opened")[0]["end"] = forger.look["end"] = 605
    assert_names(forger.save(), "sample", "added after it")


def test_another_seed_draws_another_sample(forger):
    forger.facts["definition"]["seed"] = forger.certificate["seed"] = 2
    assert_names(forger.save(), "sample", "the seed")


def test_a_removed_look_is_named(forger):
    forger.drop(forger.entries("look")[0])
    del forger.certificate["schemas"]["sentiment"]["looks"][0]
    assert_names(forger.save(), "look", "look 1 was removed")


def test_a_look_removed_from_the_certificate_alone_is_named(forger):
    del forger.certificate["schemas"]["sentiment"]["looks"][0]
    assert_names(forger.save(), "look", "removed")


def test_a_look_cannot_take_an_earlier_looks_number_or_level(forger):
    forger.look["levels"] = forger.entries("look")[0]["levels"]
    assert_names(forger.save(), "contract", "ran at level")
    forger.look["number"] = 1
    assert_names(forger.save(), "look", "spent twice")


def test_a_loosened_threshold_is_named(forger):
    counts = forger.look["trials"][0]["counts"]
    next(count for count in reversed(counts) if count["passed"])["cut"] += 1
    assert_names(forger.save(), "rule", "threshold")


def test_a_threshold_that_was_not_planned_is_named(forger):
    forger.look["step"]["cells"][0]["cuts"][-1] += 1
    assert_names(forger.save(), "rule", "other thresholds")


def test_a_loosened_threshold_in_the_certificate_is_named(forger):
    forger.certificate["contracts"]["accuracy"]["metrics"]["cohorts"][0]["rule"][0]["min_confidence"] = 0.1
    assert_names(forger.save(), "certificate", "min_confidence")


@pytest.mark.parametrize("term", [{"error": 0.2}, {"error": 0.01}, {"confidence": 0.99}])
def test_a_target_other_than_the_one_tested_is_named(forger, term):
    forger.facts["definition"]["contracts"][0] |= term
    (forger.folder / "evidence/facts.json").write_text(json.dumps(forger.facts))
    assert_names(verify(forger.folder), "contract", "changed after the test")
    assert_names(forger.save(), "contract", f"look {forger.look['number']}")


def test_a_narrowed_interval_is_named(forger):
    for metrics in (forger.entries("estimated")[-1]["finding"], forger.certificate["contracts"]["shares"]):
        metrics["metrics"]["intervals"][0]["low"] += 0.01
    assert_names(forger.save(), "estimate", "intervals[0].low")


@pytest.mark.parametrize(
    ("edit", "field"),
    [
        (lambda c: c["contracts"]["accuracy"].update(claim="With 99% confidence, no label is wrong."), "claim"),
        (lambda c: c["schemas"]["sentiment"]["labels"]["accepted_by_source"].update(model=1), "accepted_by_source"),
        (lambda c: c["schemas"]["sentiment"]["measures"]["recalls"][0].update(recall=1.0), "recall"),
        (lambda c: c["assumptions"].pop(), "assumptions"),
        (lambda c: c["contracts"].pop("shares"), "shares"),
    ],
)
def test_an_edited_certificate_is_named(forger, edit, field):
    edit(forger.certificate)
    assert_names(forger.save(), "certificate", field)


@pytest.mark.parametrize("name", ["certificate.md", "certificate.html"])
def test_an_edited_page_is_named(folder, name):
    (folder / name).write_text((folder / name).read_text().replace("at most 8%", "at most 1%"))
    assert_names(verify(folder), "certificate", name, "at most 1%")


def test_an_unmet_contract_cannot_be_called_met(tmp_path):
    study, items = make_study(error=0.05), make_items(400, doubt=1, power=0.5)
    study.add_items(items)
    answer_all(study, items)
    folder = study.export(tmp_path).folder
    path = folder / "certificate.json"
    certificate = json.loads(path.read_text())
    certificate["contracts"]["accuracy"]["status"] = "met"
    path.write_text(json.dumps(certificate))
    assert_names(verify(folder), "certificate", "accuracy.status is 'met'")


@pytest.mark.parametrize("name", ["certificate.json", "evidence/facts.json", "labels.jsonl", "labels.csv"])
def test_a_missing_or_damaged_file_is_a_finding_and_not_a_crash(folder, name):
    content = (folder / name).read_bytes()
    for damaged in (content[: len(content) // 2], b"\xff\xfe[]", b"[]"):
        (folder / name).write_bytes(damaged)
        assert not verify(folder)
    (folder / name).unlink()
    assert_names(verify(folder), "file", name, "missing")


def test_the_command_exits_0_1_or_2(folder, tmp_path, capsys):
    assert main(["verify", str(folder), "--json"]) == 0
    assert main(["verify", str(folder), "--fingerprint", json.loads(capsys.readouterr().out)["fingerprint"]]) == 0
    (folder / "labels.csv").write_text((folder / "labels.csv").read_text().replace("review i5,", "review,"))
    assert main(["verify", str(folder)]) == 1
    assert "item: item 'i5'" in capsys.readouterr().out
    assert main(["verify", str(tmp_path / "nothing")]) == 2
    with pytest.raises(NotFoundError):
        verify(tmp_path)


def test_a_certificate_cannot_pass_for_another_releases_whose_pages_are_checked_less(folder):
    for name in ("certificate.json", "certificate.md", "certificate.html"):
        text = (folder / name).read_text("utf-8")
        (folder / name).write_text(re.sub(r"labelproof \d[\w.]*\d", "labelproof 0.1.0", text), "utf-8")
    (folder / "certificate.md").write_text((folder / "certificate.md").read_text("utf-8") + "All are right.", "utf-8")
    assert {problem.cause for problem in verify(folder, fingerprint(folder)).problems} == {"certificate"}
