"""`verify` finds a stream whose evidence was changed."""

import json
import shutil

import pytest

from labelproof import Cascade, verify
from labelproof.sources import Recorded
from tests.daily import Daily

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    daily = Daily(first=500).days(3, size=600)
    daily.reopen(cascade=Cascade(Recorded("second", label="guess", confidence="score")))
    daily.days(1, size=600).assert_verifies(folder := tmp_path_factory.mktemp("stream"))
    return folder


def rules(facts):
    return [entry["body"] for entry in facts["journal"] if entry["kind"] == "stream_rule" and entry["body"]["rule"]]


def an_audit(facts):
    return next(r for r in reversed(facts["requests"]) if r["purpose"] == "audit" and r["probability"] < 1)


def drop_an_audit(facts):
    position = an_audit(facts)["position"]
    facts["journal"][-1]["tick"] += 1
    rules(facts)[-1]["dropped"].append([position, position + 1])


def lower_the_rates(facts):
    for rule in rules(facts):
        rule["rule"]["tables"][0]["rates"] = [rate / 2 for rate in rule["rule"]["tables"][0]["rates"]]


def draw_other_audits(facts):
    rules(facts)[-1]["rule"]["keys"] = "luckier"


def move_a_rule(facts):
    rules(facts)[-1]["start"] += 1


def flatter_an_earlier_cascade(facts):
    kept = facts["kept"][0][0]
    said = {answer["position"]: facts["values"]["first"].index(answer["value"]) for answer in facts["answers"]}
    kept["codes"] = [said.get(position, code) for position, code in zip(kept["positions"], kept["codes"], strict=True)]


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        (drop_an_audit, "was audited, but the stream's rules do not draw it"),
        (lower_the_rates, "was audited, but the stream's rules do not draw it"),
        (draw_other_audits, "other random keys"),
        (move_a_rule, "other items than those that arrived after it"),
        (flatter_an_earlier_cascade, "in the sample of look"),
        (flatter_an_earlier_cascade, "certificate.json"),
    ],
)
def test_changed_evidence_is_named(exported, tmp_path, change, finding):
    folder = shutil.copytree(exported, tmp_path / "export")
    evidence = json.loads((path := folder / "evidence/facts.json").read_text())
    change(evidence["schemas"]["sentiment"])
    path.write_text(json.dumps(evidence))
    assert any(finding in problem.text for problem in verify(folder).problems)
