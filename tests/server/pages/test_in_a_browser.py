"""The pages as a whole, in headless Chromium."""

import re
from urllib.parse import urlsplit

import pytest

from labelproof import PPI, Choice, Humans
from labelproof.core.definition import Question
from tests.browsers import local_server
from tests.pages import given, press, saved, shown, small_study
from tests.studies import LABELS, make_items, make_study, other, true_error

pytestmark = pytest.mark.slow

SENTIMENT = Choice("sentiment", LABELS)


def reviews(**options):
    return small_study(SENTIMENT, lambda n: {"text": f"review {n}"}, "positive", **options)


def test_a_study_is_labelled_to_met_by_keyboard_and_its_traffic_holds_nothing_of_the_machine(serve, visit):
    items = [item | {"id": f"secret-id-{n}", "note": "secret-column"} for n, item in enumerate(make_items(1000))]
    truth = {item["text"]: item["truth"] for item in items}
    study = make_study(source="secret-model", seed=987654321)
    study.add_items(items)
    study.run()
    served, traffic = serve(study), []
    page = visit(served.link, lambda page: page.on("response", lambda response: traffic.append(response)))
    request, texts = "", []
    while True:
        page.wait_for_selector(f"#work:visible:not([data-request='{request}']), #rest:visible[data-state=done]")
        if not (request := page.get_attribute("#work", "data-request")):
            break
        texts.append(page.inner_text("#item"))
        assert not page.query_selector("[aria-pressed=true], .suggestion")
        press(page, str(LABELS.index(truth[texts[-1]]) + 1))

    assert study.status().contracts["accuracy"].status == "met" and true_error(study, items) <= 0.1
    assert len(set(texts)) == len(texts) == study.status().human_labels
    assert "#" not in page.url and all(response.url.startswith(served.link[:16]) for response in traffic)
    assert not any(served.link.split("#")[1] in response.url for response in traffic)
    calls = [response.text() for response in traffic if response.url.endswith("/sync")]
    assert all(text in "".join(calls) for text in texts)
    assert not re.search(r"positive|negative|\d\.\d|suggest", "".join(calls))
    hidden = r"secret|987654321|calibration|fill_in|audit|purpose|\bdev\b|\bcert\b|guess|score|truth"
    assert not re.search(hidden, "".join(calls) + page.content())


def test_a_verify_request_shows_the_machines_answer_and_says_so(serve, visit):
    study = reviews(humans={"verify": True})
    assert {request.purpose for request in study.requests()} == {"verify"}
    page = visit(serve(study).link)
    first = shown(page)
    assert page.inner_text(".suggestion") == "Check the machine's answer. It says: positive"
    press(page, "Enter", "Enter")  # the second must not confirm an item that nobody has seen
    shown(page, unlike=first)
    press(page, "2")
    saved(page)
    assert given(study) == ["positive", "negative"]


def test_undo_goes_back_and_a_new_answer_replaces_the_old(serve, visit):
    study = reviews()
    page = visit(serve(study).link)
    first = shown(page)
    press(page, "1", "1")
    saved(page)
    third = shown(page)
    press(page, "u", "u")
    assert shown(page) == first and "positive" in page.inner_text("[aria-pressed=true]")
    assert page.is_disabled(".skip")
    press(page, "2", "Enter")
    saved(page)
    assert shown(page) == third and given(study) == ["positive", "positive", "negative"]
    assert page.inner_text("#counts") == "2 done · 6 to go, all by hand"


def test_earlier_answers_can_be_looked_through_and_corrected_after_a_reload(serve, visit):
    study = reviews()
    page = visit(serve(study).link)
    first, text = shown(page), page.inner_text("#item")
    press(page, "1", "2")
    saved(page)
    third = shown(page)
    page.reload()
    assert shown(page) == third and page.inner_text("#counts").startswith("2 done · 6 to go")
    press(page, "u")
    shown(page, unlike=third)
    assert "negative" in page.inner_text("[aria-pressed=true]")
    page.click("#resume")
    page.click("#show-history")
    page.wait_for_selector(".history li")
    assert page.locator(".history .chip").all_inner_texts() == ["negative", "positive"]
    page.click(f".history button:has-text('{text}')")
    assert shown(page) == first and "positive" in page.inner_text("[aria-pressed=true]")
    press(page, "2")
    saved(page)
    assert shown(page) == third and given(study) == ["positive", "negative", "negative"]


def test_someone_who_is_asked_an_item_again_cannot_see_their_first_answer(serve, visit):
    items = make_items(1000)
    truth = {item["id"]: item["truth"] for item in items}
    study = make_study(humans=Humans(audit_rate=0, review="always"))
    study.add_items(items)
    study.run()
    *others, last = study.requests()
    study.answer({request.id: truth[request.item_id] for request in others}, annotator="kim")
    guess = next(item["guess"] for item in items if item["id"] == last.item_id)
    page = visit(serve(study).link)
    request, text = shown(page), page.inner_text("#item")
    press(page, str(LABELS.index(other(guess)) + 1))
    while (request := shown(page, unlike=request)) and page.inner_text("#item") != text:
        press(page, str(LABELS.index(truth[page.inner_text("#item").removeprefix("review ")]) + 1))
    assert not page.query_selector("[aria-pressed=true]")
    page.click("#show-history")
    page.wait_for_selector(".history li")
    assert text not in page.locator(".history .excerpt").all_inner_texts()
    press(page, "Escape")
    for _ in range(8):
        press(page, "u")
        request = shown(page, unlike=request)
        assert page.inner_text("#item") != text


def test_a_second_tab_replaces_no_answer_and_closing_it_frees_no_hold(serve, visit):
    study = reviews()
    page = visit(serve(study).link)
    first = shown(page)
    second = page.context.new_page()
    second.goto(page.url)
    assert shown(second) == first
    press(page, "1")
    saved(page)
    press(second, "2")
    notice = second.locator("#refused:has-text('that answer stands')")
    assert 0 < notice.bounding_box()["y"] < second.viewport_size["height"]
    assert given(study) == ["positive"]
    second.goto("about:blank")
    page.wait_for_timeout(500)
    assert len(study.requests("ana")) == 2


def test_an_old_unsent_answer_does_not_replace_a_newer_one(serve, visit):
    study = reviews()
    page = visit(serve(study).link)
    first = shown(page)
    page.context.set_offline(True)
    press(page, "1", "1", "u", "2")
    study.answer({first: "negative"}, annotator="kim")
    page.context.set_offline(False)
    page.wait_for_selector("#refused:has-text('that answer stands')")
    saved(page)
    assert given(study) == ["negative", "positive", "negative"]  # the page's own correction went through


def test_after_a_restart_the_page_names_the_link_that_works_and_loses_nothing(visit):
    study = reviews()
    with local_server(study) as first:
        page = visit(first.link)
        shown(page)
    press(page, "2")
    with local_server(study, port=urlsplit(first.link).port) as second:
        page.wait_for_selector("#trouble:has-text('the one that it printed last')")
        page.context.new_page().goto(second.link)
        saved(page)
        assert given(study) == ["negative"]


def test_a_skip_carries_its_reason_and_can_be_undone(serve, visit):
    study = reviews()
    page = visit(serve(study).link)
    first = shown(page)
    press(page, "s")
    page.keyboard.type("1 is unreadable\n")
    saved(page)
    assert given(study) == [None] and study.engine.skip_reasons() == {"1 is unreadable": 1}
    press(page, "u")
    assert shown(page) == first
    press(page, "2")
    saved(page)
    assert given(study) == [None, "negative"]


def test_a_held_key_and_a_double_click_label_one_item_each(serve, visit):
    study = reviews()
    page = visit(serve(study).link)
    shown(page)
    for _ in range(4):
        page.keyboard.down("1")
    page.keyboard.up("1")
    page.evaluate("""[1, 2].forEach(detail =>
        document.querySelectorAll('.label')[1].dispatchEvent(new MouseEvent('click', {detail})))""")
    saved(page)
    assert given(study) == ["positive", "negative"]


def test_answers_given_offline_arrive_when_the_network_is_back(serve, visit):
    study = reviews()
    page = visit(serve(study).link)
    shown(page)
    page.context.set_offline(True)
    press(page, "1", "2", "1")
    page.wait_for_selector("#trouble:has-text('keeps 3 answers')")
    assert given(study) == []
    page.context.set_offline(False)
    saved(page)
    assert given(study) == ["positive", "negative", "positive"]


def test_answers_outlive_a_tab_that_closes_before_they_are_sent(serve, visit):
    study = reviews()
    page = visit(serve(study).link)
    shown(page)
    page.evaluate("window.fetch = async () => { throw TypeError('no network') }; null")
    press(page, "2", "1")
    page.close()
    assert given(study) == []
    again = page.context.new_page()
    again.goto(page.url)
    shown(again)
    assert sorted(given(study)) == ["negative", "positive"] and not again.evaluate(
        "Object.keys(localStorage).join()"
    ).count("req-")


def test_leaving_the_page_frees_what_it_held(serve, visit):
    study = reviews()
    page = visit(serve(study).link)
    shown(page)
    assert len(study.requests("ana")) == 3
    page.goto("about:blank")
    for _ in range(300):
        if len(study.requests("ana")) == 3:
            page.wait_for_timeout(50)
    assert len(study.requests("ana")) == 8


def test_markup_in_items_labels_and_names_stays_text(serve, visit):
    markup = """<img src=x onerror=alert(1)>"'</script>"""
    humans = {"instructions": markup, "questions": [Question(name=markup, options=[markup])]}
    schema = Choice(markup, {markup: markup, "b": ""}, description=markup)
    study = small_study(schema, {markup: markup}, "b", humans=humans, name=markup, fields={markup: "text"})
    page = visit(serve(study, markup).link)
    page.check("input[type=radio]")
    page.click("text=Start labelling")
    shown(page)
    for place in ("#item", ".question h2", "#instructions", ".label .name", ".label small", "h1", ".who bdi"):
        assert page.text_content(place) == markup
    page.click(".label")
    saved(page)
    assert given(study) == [markup] and study.engine.annotators()[0].profile == {markup: markup}


def test_a_bad_link_does_not_fall_back_on_whoever_was_signed_in(serve, visit):
    served = serve(reviews())
    page = visit(served.link)
    shown(page)
    page.goto(served.link + "x")
    page.wait_for_selector("text=This link does not work")
    assert not page.query_selector("#work")


def test_the_end_of_a_first_batch_does_not_count_what_is_not_yet_planned(serve, visit):
    study = make_study(contracts=[PPI("shares", schema="sentiment")])
    study.add_items(make_items(1000))
    study.run()
    *others, _ = study.requests()
    study.answer({request.id: "positive" for request in others}, annotator="kim")
    page = visit(serve(study).link)
    shown(page)
    assert "at least 1 to go" in page.inner_text("#counts")
    page.context.set_offline(True)
    press(page, "1")
    page.wait_for_selector(f"#counts:has-text('{len(others) + 1} done')")
    assert "to go" not in page.inner_text("#counts")
