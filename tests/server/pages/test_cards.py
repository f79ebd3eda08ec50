"""What the labelling page is sent: cards, earlier answers and the job's progress."""

from itertools import chain, repeat

import pytest
from sqlalchemy import update

from labelproof import Budgets, Choice, Humans, Number, Preference
from labelproof.engine.tables import requests
from tests.pages import Visitor, small_study, study_of_several
from tests.studies import LABELS, make_items, make_study

SENTIMENT = Choice("sentiment", LABELS)
BOTH = [SENTIMENT, Number("stars", 0, 5)]


def reviews(**options):
    return small_study(SENTIMENT, lambda n: {"text": f"review {n}"}, "positive", **options)


def work(visitor, value):
    """Each of the page's news, until there is nothing more to wait for."""
    news = visitor.sync()
    while news["cards"] or news["rest"]["state"] == "working":
        yield news
        news = visitor.sync({card["id"]: value(card) for card in news["cards"]})
    yield news


def test_an_items_schemas_come_on_one_card_and_are_held_together(serve):
    study = study_of_several(BOTH, {"text": "fine", "sentiment": "positive", "stars": 3}, count=20)
    cards = Visitor(serve(study).link).sync()["cards"]
    assert [[question["schema"] for question in card["questions"]] for card in cards] == [["sentiment", "stars"]] * 5
    assert len({card["item"] for card in cards}) == 5 and len(study.requests("ana")) == 30


def test_a_blind_request_shares_no_card_with_a_machines_answer(serve):
    item = {"text": "fine", "sentiment": "positive", "stars": 3}
    study = study_of_several(BOTH, item, count=1, humans=Humans(verify=True))
    with study.engine.joined() as (_, ledger):
        ledger.run(update(requests).where(requests.c.schema == "stars"), purpose="fill_in", suggestion=None)
    cards = Visitor(serve(study).link).sync()["cards"]
    assert [["suggestion" in question for question in card["questions"]] for card in cards] == [[True], [False]]


@pytest.mark.parametrize(
    ("names", "labels", "expected"),
    [
        (["gpt", "llama", "question"], ["A", "B"], ["A", "B", "question"]),
        (["answer_b", "answer_a", "notes"], ["A", "B"], ["B", "A", "notes"]),
        (["llama", "gpt"], ["gpt", "llama", "tie"], ["B", "A"]),
    ],
)
def test_a_pair_is_headed_by_letters_and_its_fields_names_are_not_sent(serve, names, labels, expected):
    fields = dict.fromkeys(names, "text")
    study = small_study(Preference("better", labels), dict.fromkeys(names, "x"), labels[0], fields=fields)
    kim = Visitor(serve(study).link)
    card = kim.sync()["cards"][0]
    assert [field["title"] for field in card["fields"]] == expected and names[0] not in str(card)
    kim.sync({card["id"]: labels[1]})
    assert kim.earlier()["cards"][0]["questions"][0]["text"] == "B"


def test_earlier_answers_are_ones_own_with_the_latest_first_and_come_in_parts(serve):
    study = reviews(count=30)
    ids = [request.id for request in study.requests()]
    study.answer(dict.fromkeys(ids[:24], "positive"), annotator="Kim")
    study.answer({ids[24]: "positive"}, annotator="ana")
    study.skip([ids[25]], annotator="kim")
    study.answer({ids[0]: "negative"}, annotator="kim")
    kim = Visitor(serve(study).link)
    first = kim.earlier()
    second = kim.earlier(first["before"])
    questions = [card["questions"][0] for card in first["cards"] + second["cards"]]
    assert [question["id"] for question in questions] == [ids[0], ids[25], *ids[23:0:-1]] and second["before"] is None
    assert [question.get("value") for question in questions[:3]] == ["negative", None, "positive"]


def test_a_typed_answer_is_checked_without_being_stored(serve):
    study = small_study(Number("stars", 0, 5), {"text": "fine"}, 3)
    kim = Visitor(serve(study).link)
    assert kim.call("check", schema="stars", text="3,5").status_code == 204
    assert kim.call("check", schema="stars", text="9").json()["message"] == "'9' is not from 0 to 5"
    assert study.status().human_labels == 0


def test_progress_is_that_of_the_whole_job_and_fills_once(serve):
    items = make_items(1000)
    truth = {item["text"]: item["truth"] for item in items}
    study = make_study(error=0.05)
    study.add_items(items)
    study.run()
    *during, last = work(Visitor(serve(study).link), lambda card: truth[card["fields"][0]["text"]])
    progress = [news["progress"] for news in during if news["cards"]]
    total = last["progress"]["done"]
    assert last["rest"]["title"] == "All done" and last["progress"]["left"] == 0
    assert all(now["left"] > 0 and not now["notice"] for now in progress)
    for now in progress:
        assert now["done"] / now["total"] == pytest.approx(now["done"] / total, abs=0.1)


def test_cards_of_a_batch_that_opens_during_the_call_are_counted_as_left(serve, monkeypatch):
    items = make_items(1000)
    truth = {item["id"]: item["truth"] for item in items}
    study = make_study(error=0.05)
    study.add_items(items)
    study.run()
    study.answer({request.id: truth[request.item_id] for request in study.requests()})
    between_batches = study.status()
    study.run()
    kim, statuses = Visitor(serve(study).link), chain([between_batches], repeat(study.status()))
    monkeypatch.setattr(study.engine, "status", lambda: next(statuses))
    news = kim.sync()
    assert not between_batches.open_requests and news["progress"]["left"] >= len(news["cards"]) > 0


def test_a_forecast_counts_down_through_its_batch_whether_or_not_the_study_is_run():
    items = make_items(1000)
    truth = {item["id"]: item["truth"] for item in items}
    study = make_study(error=0.05)
    study.add_items(items)
    totals = []
    for limit in (None, 30, 30):
        study.run()
        study.answer({request.id: truth[request.item_id] for request in study.requests(limit=limit)})
        status = study.status()
        if forecast := status.schemas["sentiment"].forecast:
            totals.append(status.human_labels + forecast.labels.expected)
    assert totals[-1] == pytest.approx(totals[-2])


def test_it_says_when_everything_is_being_labelled_by_hand(serve):
    assert "every item by hand" in Visitor(serve(reviews()).link).sync()["progress"]["notice"]


@pytest.mark.parametrize(
    ("options", "value", "title"),
    [
        ({}, "positive", "All done"),
        ({}, None, "Only skipped items are left"),
        ({"budgets": Budgets(human_labels=3)}, "positive", "The budget for labels is spent"),
        ({"humans": {"fill_in": False}}, "positive", "The remaining items are not set to go to people"),
    ],
)
def test_all_done_is_said_only_when_it_is_true(serve, options, value, title):
    *_, last = work(Visitor(serve(reviews(**options)).link), lambda card: value)
    assert last["rest"]["title"] == title


def test_someone_who_is_excluded_is_told_so(serve):
    study = reviews()
    kim = Visitor(serve(study).link)
    kim.sync({kim.sync()["cards"][0]["id"]: "positive"})
    study.exclude_annotator("kim")
    assert kim.sync()["rest"]["title"] == "This study takes no more answers from you"
