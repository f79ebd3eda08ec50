"""What a status says is left to do."""

import pytest

from labelproof import Budgets, Cascade, SourceError
from labelproof.core.actions import run_command
from labelproof.sources import LLM
from tests.mock_llm import error, says
from tests.studies import make_items, make_study


@pytest.fixture
def study_of(chat_server, location):
    place = location()

    def study_of(**terms):
        model = LLM("big", model="m", base_url=chat_server.url, usd_per_million_input=100, usd_per_million_output=100)
        study = make_study(**place, cascade=Cascade(model), **terms)
        study.add_items(make_items(12))
        return study

    chat_server.reply = lambda _: says("positive")
    return study_of


def test_a_spent_budget_is_named_until_it_is_raised(study_of):
    study = study_of(budgets=Budgets(model_usd=0))
    assert study.run().stopped == "budget"
    assert study.status().action == "raise_model_budget" and "12 answers" in study.status().next_step
    (study := study_of(budgets=Budgets(model_usd=5))).engine.define(study.definition())
    assert study.status().action == "call_sources"


def test_failed_calls_are_named_with_their_cause_and_a_pilot_stays_a_pilot(study_of, chat_server):
    study, mended = study_of(), chat_server.reply
    chat_server.reply = lambda _: error(404, "no such model")
    with pytest.raises(SourceError):
        study.run(pilot=3)
    status = study.status()
    assert status.action == "mend_failures" and "big" in status.next_step and "no such model" in status.next_step
    assert run_command(status.action, status.pilot) == "run --pilot 3"
    chat_server.reply = mended
    study.run(pilot=3)
    assert study.status().action == "answer_pilot"


def test_a_forecast_is_never_below_the_open_requests():
    items = make_items(1000)
    truth, study, forecasts = {item["id"]: item["truth"] for item in items}, make_study(), 0
    study.add_items(items)
    study.run()
    while requests := study.requests(limit=40):
        status = study.status()
        for forecast in (schema.forecast for schema in status.schemas.values() if schema.forecast):
            forecasts += 1
            assert forecast.labels.low >= status.open_requests
        study.answer({request.id: truth[request.item_id] for request in requests})
        study.run()
    assert forecasts


def test_the_duplicates_of_a_skipped_item_are_not_taken_for_late_items():
    items, study = make_items(800, doubt=0.9, power=4), make_study()
    doubtful = min(items, key=lambda item: item["score"])
    study.add_items(items := [*items, doubtful | {"id": "copy"}])
    study.run()
    while requests := study.requests():
        passed = [request.id for request in requests if request.item_id in (doubtful["id"], "copy")]
        study.skip(passed, annotator="kim")
        truth = {item["id"]: item["truth"] for item in items}
        study.answer({r.id: truth[r.item_id] for r in requests if r.id not in passed}, annotator="kim")
        study.run()
    status = study.status()
    assert (status.schemas["sentiment"].skipped, status.schemas["sentiment"].pending) == (1, 2)
    assert status.action == "answer_skipped"
