"""`late_items="monitor"` through a real study."""

import re
from functools import partial

import pytest
from attrs import evolve

from benchmarks import streams
from labelproof import PPI, Budgets, Cascade, Choice, DefinitionError, Humans, Recall, SelectiveRisk
from labelproof.sources import Recorded
from tests.daily import Daily
from tests.studies import LABELS, make_study, other


def renamed(name):
    return Cascade(Recorded(name, label="guess", confidence="score"))


def test_a_study_is_a_stream_from_its_first_item_and_its_claim_is_true(tmp_path):
    daily = Daily().days(1, size=100).days(6, size=400)
    result, stream = daily.result, daily.stream
    assert (result.status, result.metrics["looks"], stream["start"]) == ("met", 0, 0)
    assert f"at most 10% of the {stream['certified']:,} machine labels certified from the stream" in result.claim
    assert daily.statuses()["machine", "accepted"] == stream["certified"] > 1500
    assert daily.certified_errors() <= stream["most_wrong"] <= 0.1 * stream["certified"]
    assert daily.study.status().human_labels < 900
    assert daily.study.check()
    daily.assert_verifies(tmp_path)


def test_labels_come_at_once_and_are_certified_when_their_audits_are_in():
    daily = Daily(first=1000).days(2, size=1000)
    before = daily.statuses()["machine", "accepted"]
    daily.add(1000)
    requests = daily.study.requests()
    assert requests[0].purpose == "audit" and requests[0].suggestion is None
    assert daily.statuses()["machine", "accepted_uncertified"] > 500
    assert daily.statuses()[None, "pending"] == len(requests) < 300
    daily.answer()
    assert daily.statuses()["machine", "accepted"] > before + 700
    assert daily.result.claim.startswith("Of the first 1,000 items: with 90% confidence, at most 10%")
    assert "has a claim of its own" in daily.result.claim


def test_a_large_batch_in_a_new_stream_waits_for_a_rule_and_not_for_people():
    daily = Daily()
    daily.add(1)
    daily.add(5000)
    assert len(daily.study.requests()) < 200
    daily.answer()
    assert daily.study.status().human_labels < 1500
    assert daily.result.status == "met"


def test_a_stream_with_skipped_items_says_that_they_lack_a_label():
    daily = Daily(first=1000).days(2, size=1000, doubt=0.7, power=4)
    daily.add(300, doubt=0.7, power=4)
    skipped = [request for request in daily.study.requests() if request.purpose == "fill_in"][:2]
    daily.study.skip([request.id for request in skipped], annotator="kim")
    daily.answer()
    assert (daily.result.status, daily.stream["uncertified"]) == ("met", 0)
    assert "left 2 items without a label" in daily.result.next_step
    daily.study.remove_items([request.item_id for request in skipped])
    daily.study.run()
    assert daily.result.next_step.startswith("Nothing more")


@pytest.mark.slow
def test_reviews_that_find_no_errors_stop_and_leave_certified_labels_certified():
    """From day 30 on, half of the surest answers are wrong, where no review looks."""
    stream, certified = streams.Stream(["a", "b"], 0.1, seed=4), []
    stream.begin(streams.made_up(stream, 300, lambda rank: 0.03 + 0 * rank))
    for day in range(0, 170, 10):
        stream.day(streams.made_up(stream, 500, partial(streams.HARD_CASES["only where it is surest"], day)))
        certified.append(stream.figures["certified"])
    assert certified[-1] > 0.9 * max(certified) > 1000


def test_skipped_audits_count_as_errors():
    daily = Daily(first=500).days(2, size=1000)
    certified = daily.stream["certified"]
    daily.add(500)
    audits = [request.id for request in daily.study.requests() if request.purpose == "audit"]
    daily.study.skip(audits, annotator="kim")
    daily.study.run()
    assert daily.stream["audits_unanswered"] == len(audits)
    assert daily.stream["budget"] < 0 and daily.stream["certified"] < certified + 200


def test_certify_has_people_make_up_a_short_budget():
    daily = Daily(first=500).days(3)
    assert daily.stream["uncertified"] and not daily.study.requests()
    daily.study.certify()
    daily.answer()
    assert not daily.stream["uncertified"]
    assert daily.certified_errors() <= 0.1 * daily.statuses()["machine", "accepted"]


@pytest.mark.slow
def test_drift_stops_acceptance_and_the_stream_recovers_by_itself(tmp_path):
    daily = Daily(first=500).days(5, size=600)
    certified = daily.stream["certified"]
    daily.days(4, spoiled=0.4)
    result, drift = daily.result, daily.stream["drift"]
    assert result.status == "violated" and not daily.study.check()
    assert (
        2700 < drift["item"] < 3300 and drift["day"] in result.detail and "the recent error is about" in result.detail
    )
    assert daily.stream["certified"] >= certified and not daily.stream["uncertified"]
    assert daily.study.status().action == "meet_contract"
    assert len(daily.add(200, spoiled=0.4)) == len(daily.study.requests())
    assert all(
        f"{title} of accuracy" in daily.study.certificate().to_html() for title in ("Error budget", "Recent error")
    )
    daily.assert_verifies(tmp_path / "stopped")
    daily.answer()
    daily.days(3)
    assert daily.result.status == "met" and daily.stream["phase"] == "accepting"
    daily.days(10, size=500)
    assert daily.stream["certified"] > certified + 3000
    assert daily.certified_errors() <= 0.1 * daily.statuses()["machine", "accepted"]


@pytest.mark.slow
def test_a_better_source_ends_a_drift_at_once(tmp_path):
    daily = Daily(first=500).days(2, size=1000).days(4, spoiled=0.4)
    daily.add(200, spoiled=0.4)
    daily.reopen(cascade=Cascade(Recorded("mended", label="truth", confidence="score")))
    daily.study.run()
    assert daily.stream["phase"] == "accepting"
    assert daily.study.status().schemas["sentiment"].accepted_by_source["mended"] > 100
    daily.assert_verifies(tmp_path)


@pytest.mark.slow
def test_a_changed_cascade_keeps_every_label_and_spends_no_look(tmp_path):
    daily = Daily(first=1000, humans=Humans(review="off")).days(2, size=800)
    labels, looks = list(daily.study.labels()), daily.result.metrics["looks"]
    two_tiers = Cascade(Recorded("small", label="guess", confidence="score"), Recorded("large", label="truth"))
    for cascade in (renamed("second"), two_tiers, renamed("model")):
        daily.reopen(cascade=cascade)
        report = daily.study.run()
        assert all(source.answered <= 300 for source in report.sources.values())
        assert daily.result.status == "met"
        assert all(request.purpose == "audit" for request in daily.study.requests())
        daily.days(2)
        daily.assert_verifies(tmp_path / cascade.sources[0].name)
    now = {label.item_id: label for label in daily.study.labels()}
    kept = [label for label in labels if now[label.item_id].origin == "machine"]
    assert all((x.value, x.source, x.version) == (now[x.item_id].value, "model", now[x.item_id].version) for x in kept)
    assert len(kept) > 1500 and daily.result.metrics["looks"] == looks
    by_source = daily.study.status().schemas["sentiment"].accepted_by_source
    assert by_source == {name: sum(x.source == name for x in now.values()) for name in by_source} and len(by_source) > 2
    assert all(look.stands for look in daily.study.certificate().schemas["sentiment"].looks[-1:])


def test_a_changed_recorded_answer_leaves_a_delivered_label_as_it_was(tmp_path):
    daily = Daily().days(1, size=100).days(1)
    items = daily.add(200)
    label = next(x for x in daily.study.labels(ids=[item["id"] for item in items]) if x.origin == "machine")
    item = next(item for item in items if item["id"] == label.item_id)
    daily.study.add_items([item | {"guess": other(item["guess"])}])
    daily.study.run()
    daily.days(1)
    assert next(daily.study.labels(ids=label.item_id)).value == label.value
    daily.assert_verifies(tmp_path)


@pytest.mark.slow
def test_a_stricter_target_tests_the_first_corpus_again_and_the_stream_goes_on(tmp_path):
    daily = Daily(first=1000).days(2, size=800)
    daily.reopen(cascade=renamed("second"))
    daily.days(1)
    daily.reopen(error=0.07)
    daily.study.run()
    assert daily.result.status == "stale"
    daily.answer()
    daily.days(6)
    assert daily.result.status == "met" and "at most 7%" in daily.result.claim and "10%" not in daily.result.claim
    assert daily.stream["most_wrong"] <= 0.07 * daily.stream["certified"]
    daily.assert_verifies(tmp_path)


@pytest.mark.slow
def test_turning_monitoring_on_and_off_keeps_the_study_whole(tmp_path):
    daily = Daily(first=1000, risk={"late_items": "test"}).days(2, size=100)
    daily.reopen(risk={"late_items": "monitor"})
    daily.days(6)
    assert daily.stream["start"] == 1000 and not daily.statuses()[None, "pending"]
    daily.reopen(risk={"late_items": "test"})
    daily.days(1)
    assert "stream" not in daily.result.metrics and not daily.statuses()["machine", "accepted_uncertified"]
    daily.assert_verifies(tmp_path / "off")
    daily.reopen(risk={"late_items": "monitor"})
    daily.days(2)
    daily.assert_verifies(tmp_path / "on")


@pytest.mark.slow
def test_a_changed_schema_starts_again(tmp_path):
    daily = Daily().days(1, size=100).days(4, size=500)
    daily.reopen(schemas=[Choice("sentiment", [*LABELS, "neutral"])])
    daily.study.run()
    assert not daily.statuses()["machine", "accepted"]
    daily.answer()
    daily.days(1).assert_verifies(tmp_path)


@pytest.mark.slow
def test_each_class_has_a_claim_of_its_own(tmp_path):
    daily = Daily(risk={"per_class": True})
    for size in (100, 400, 400, *[2000] * 6):
        items = daily.batch(size)
        for item in items[::2]:
            item["guess"] = "negative"  # so that a third of this class is wrong
        daily.study.add_items(items)
        daily.study.run()
        daily.answer()
    assert "within each of 1 of the 2 predicted classes (positive)" in daily.result.claim
    assert {x.value for x in daily.study.labels() if (x.origin, x.status) == ("machine", "accepted")} == {"positive"}
    daily.assert_verifies(tmp_path)


@pytest.mark.slow
def test_a_claim_about_all_final_labels_counts_peoples(tmp_path):
    daily = Daily(risk={"over": "dataset"}).days(1, size=100).days(4, size=500)
    assert "counting people's as right" in daily.result.claim
    statuses = daily.statuses()
    assert daily.stream["most_wrong"] <= 0.1 * (statuses["machine", "accepted"] + statuses["human", "accepted"])
    daily.assert_verifies(tmp_path)


@pytest.mark.slow
def test_removed_and_edited_items_weaken_the_claim_and_edits_are_decided_anew(tmp_path):
    daily = Daily().days(1, size=100).days(6, size=400)
    right = [x.item_id for x in daily.study.labels() if x.origin == "machine" and x.value == daily.truth[x.item_id]]
    daily.study.remove_items(right[:1000])
    edited = {"id": right[-1], "text": "edited", "guess": daily.truth[right[-1]], "score": 0.999}
    daily.study.add_items([edited])
    daily.study.run()
    stream = daily.stream
    assert f"of the {stream['certified']:,} left, up to" in daily.result.claim
    assert stream["most_wrong"] >= daily.certified_errors()
    daily.answer()
    assert not daily.statuses()[None, "pending"]
    daily.assert_verifies(tmp_path)


@pytest.mark.slow
def test_an_audit_whose_item_is_removed_counts_as_an_error(tmp_path):
    daily = Daily(first=500).days(3)
    daily.add(200)
    daily.study.remove_items(next(r.item_id for r in daily.study.requests() if r.purpose == "audit"))
    daily.answer()
    assert daily.stream["audits_unanswered"] == 1
    daily.assert_verifies(tmp_path)


@pytest.mark.slow
def test_a_budget_is_kept_and_its_end_is_said(tmp_path):
    daily = Daily(budgets=Budgets(human_labels=400)).days(1, size=100).days(5, size=600)
    assert daily.study.status().human_labels == 400
    assert any("budget of human labels" in note for note in daily.result.notes)
    assert daily.study.status().action == "raise_budget"
    daily.assert_verifies(tmp_path)


def test_audits_go_to_as_many_people_as_tests_do():
    daily = Daily(humans=Humans(overlap=1.0, fill_in=False))
    for size in (100, 200):
        daily.add(size)
        for person in ("ana", "bo", "cy"):
            assert not daily.stream["certified"]
            requests = daily.study.requests(annotator=person)
            daily.study.answer({request.id: daily.truth[request.item_id] for request in requests}, annotator=person)
        daily.study.run()
    assert (
        daily.study.status().schemas["sentiment"].human_labels["audit"]
        >= 3 * (daily.stream["audits"] - daily.stream["audits_open"])
        > 0
    )


@pytest.mark.slow
def test_an_estimate_beside_a_stream_is_of_the_present_cascade(tmp_path):
    contracts = [
        SelectiveRisk("accuracy", schema="sentiment", error=0.1, late_items="monitor"),
        PPI("share", schema="sentiment"),
    ]
    daily = Daily(first=600, contracts=contracts).days(3)
    daily.reopen(cascade=renamed("second"))
    daily.days(2)
    assert {result.status for result in daily.study.status().contracts.values()} == {"met"}
    daily.assert_verifies(tmp_path)


def test_contracts_that_share_a_rule_are_all_monitored():
    contracts = [SelectiveRisk(name, schema="sentiment", error=0.1, late_items=name) for name in ("monitor", "test")]
    with pytest.raises(DefinitionError, match="both need late_items: monitor"):
        make_study(contracts=contracts)


def test_small_batches_under_test_bring_a_suggestion_with_both_costs():
    daily = Daily(first=1000, risk={"late_items": "test"}).days(2, size=100)
    assert not any("monitor" in note for note in daily.result.notes)
    [note] = [note for note in daily.days(1, size=100).result.notes if "late_items: monitor" in note]
    tested, monitored = map(int, re.findall(r"(\d+) in 100", note))
    assert tested == round(daily.study.status().human_labels / 10) and 10 < monitored < 50


@pytest.mark.parametrize("late_items", ["test", "trust", "monitor"])
@pytest.mark.slow
def test_what_is_kept_between_passes_changes_no_result(late_items, tmp_path):
    """A new process starts from the store alone."""
    daily = Daily(tmp_path / "study.db", first=1000, risk={"late_items": late_items}, humans=Humans(review="off"))
    daily.days(2, size=1500).days(1, size=10)
    daily.study.remove_items([f"d2-{number}" for number in range(50)])
    daily.study.add_labels({f"d3-{number}": "positive" for number in range(50)})
    daily.study.run()
    fresh = make_study(daily.location, risk=daily.risk, **daily.terms)
    before = daily.study.status().contracts["accuracy"], list(daily.study.labels())
    fresh.add_annotator("kim", shift="late")
    fresh.run()
    assert (evolve(fresh.status().contracts["accuracy"], notes=()), list(fresh.labels())) == (
        evolve(before[0], notes=()),
        before[1],
    )
    daily.assert_verifies(tmp_path / "out")


def test_a_contract_that_must_test_labels_first_cannot_stand_beside_a_stream():
    monitored = SelectiveRisk("accuracy", schema="sentiment", error=0.1, late_items="monitor")
    with pytest.raises(DefinitionError, match="'found' must test them first"):
        make_study(contracts=[monitored, Recall("found", schema="sentiment", label="positive", at_least=0.9)])


@pytest.mark.parametrize("size", [100, 1000])
def test_a_monitored_study_can_be_simulated(size):
    daily = Daily()
    assert 0 < daily.study.simulate("truth", daily.batch(size), runs=2).human_labels.expected < size
