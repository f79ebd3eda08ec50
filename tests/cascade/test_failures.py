"""One bad item never blocks a study, and a passing fault never becomes a lasting abstention."""

import asyncio
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter

import pytest
from aiohttp import web
from PIL import Image
from pytest import approx

from labelproof import Budgets, Cascade, Humans, SelectiveRisk, SourceError, Study, verify
from labelproof.cli import main
from labelproof.sources import Function, Jury
from tests.mock_llm import asked, completion, error, says, token
from tests.running import SENTIMENT, answers, llm, study_of

pytestmark = pytest.mark.slow

SOON = {"retry-after-ms": "1"}
PRICES = {"usd_per_million_input": 100, "usd_per_million_output": 1000}
CONTRACT = [SelectiveRisk("c", schema="sentiment", error=0.1)]


def notes(count, odd=()):
    return [{"id": f"item-{n}", "text": f"note {n}" + " ODD" * (n in odd)} for n in range(count)]


def failing(bad):
    return lambda request: bad() if "ODD" in asked(request) else says("positive")


def given_up(study):
    return [item.item_id for item in study.given_up()]


@pytest.mark.parametrize(
    "bad",
    [
        lambda: error(400, "Something that no one has seen before"),
        lambda: error(403, "Your input was flagged"),
        lambda: error(429, "Request too large", SOON),
        lambda: error(500, "An internal error has occurred"),
        lambda: {"choices": [{"message": {"content": 3}}]},
        lambda: completion("positive"),
        lambda: completion(tokens=[token("positive")], finish="error"),
    ],
)
def test_an_item_that_keeps_failing_is_named_and_people_are_asked(chat_server, bad):
    chat_server.reply = failing(bad)
    study = study_of(llm(chat_server, retries=0, concurrency=1), notes(30, odd=[20]), contracts=CONTRACT)
    report = study.run()
    assert (report.stopped, report.sources["model"].abstained, report.failed) == ("done", 1, 0)
    assert "(item item-20)" in str(report)
    assert given_up(study) == ["item-20"]
    assert study.requests()


@pytest.mark.parametrize("odd", [[99], range(40), range(30, 100)], ids=str)
def test_rejected_items_are_found_wherever_they_lie(chat_server, odd):
    chat_server.reply = failing(lambda: error(400, "No"))
    study = study_of(llm(chat_server), notes(100, odd))
    assert study.run().stopped == "done"
    assert given_up(study) == [f"item-{n}" for n in odd]


def test_a_rejected_item_costs_at_most_one_control_call_and_is_not_asked_again(chat_server):
    """The control call is needed if no other call began after the failure was noted, which depends on timing."""
    chat_server.reply = failing(lambda: error(400, "No"))
    study = study_of(llm(chat_server), notes(200, odd=[20]))
    study.run()
    study.run()
    assert Counter(Counter(map(asked, chat_server.requests)).values()) in ({1: 199, 2: 1}, {1: 198, 2: 2})


def test_a_lone_late_item_is_given_up_only_if_the_server_works(chat_server):
    study = study_of(llm(chat_server, retries=0), notes(5))
    study.run()
    study.add_items([{"id": "late", "text": "ODD"}])
    chat_server.reply = lambda _: error(400, "No")
    assert (study.run().stopped, given_up(study)) == ("failures", [])
    chat_server.reply = failing(lambda: error(400, "No"))
    assert (study.run().stopped, given_up(study)) == ("done", ["late"])


@pytest.mark.parametrize(
    ("status", "outage"), [(400, range(20, 24)), (429, range(20, 50)), (503, range(57, 70)), (400, range(57, 10**6))]
)
def test_an_outage_leaves_no_abstention(chat_server, status, outage):
    chat_server.reply = lambda _: error(status, "", SOON) if len(chat_server.requests) in outage else says("positive")
    study = study_of(llm(chat_server, retries=0, concurrency=2), notes(60))
    for _ in range(4):
        try:
            study.run()
        except SourceError:
            assert status == 400
        assert not given_up(study)
    chat_server.reply = says("positive")
    assert study.run().stopped == "done"
    assert [told.label for told in study.engine.told.values()] == ["positive"] * 60


def test_a_server_that_fails_at_random_gets_no_item_given_up(chat_server):
    chance = random.Random(1)
    chat_server.reply = lambda _: error(502) if chance.random() < 0.3 else says("positive")
    study = study_of(llm(chat_server, retries=0), notes(300))
    assert (study.run().answered, given_up(study)) == (300, [])


def test_a_long_pause_is_obeyed_until_it_turns_out_to_be_for_one_item(chat_server):
    chat_server.reply = failing(lambda: error(429, "Request too large", {"retry-after": "3600"}))
    study = study_of(llm(chat_server, concurrency=1), notes(30, odd=[5]))
    assert (study.run().stopped, len(chat_server.requests)) == ("failures", 6)
    assert (study.run().stopped, given_up(study)) == ("done", ["item-5"])


def test_one_image_that_is_not_supported_does_not_mean_that_none_is(chat_server, tmp_path):
    def reply(request):
        if isinstance(request["messages"][-1]["content"], str):
            return says("positive")
        if "ODD" in asked(request):
            return error(400, "This image's size is not supported")
        return completion(tokens=[token("positive")], prompt_tokens=300)

    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")
    chat_server.reply = reply
    rows = [row | {"photo": "a.png"} for row in notes(4, odd=[3])]
    study = study_of(llm(chat_server), rows[:3], fields={"text": "text", "photo": "image"}, media=tmp_path)
    study.run()
    study.add_items(rows)
    assert (study.run().stopped, given_up(study)) == ("done", ["item-3"])


def test_a_server_that_rejects_everything_stops_the_run_early(chat_server):
    chat_server.reply = lambda _: error(403, "Forbidden")
    with pytest.raises(SourceError, match=r"rejects every item.*403: Forbidden"):
        study_of(llm(chat_server), notes(500)).run()
    assert len(chat_server.requests) <= 20


def test_an_error_that_quotes_the_item_is_not_taken_for_an_empty_account(chat_server):
    def reply(request):
        return error(403, f"Flagged: {asked(request)}") if "per day" in asked(request) else says("positive")

    chat_server.reply = reply
    study = study_of(llm(chat_server), [*notes(9), {"id": "x", "text": "ten pills per day"}])
    assert (study.run().stopped, given_up(study)) == ("done", ["x"])


def test_a_fault_that_may_pass_is_asked_again_until_people_begin(chat_server):
    chat_server.reply = failing(lambda: error(503))
    study = study_of(llm(chat_server, retries=0), notes(60, odd=[3, 4]), contracts=CONTRACT)
    study.run()
    chat_server.reply = lambda request: error(503) if "note 4" in asked(request) else says("positive")
    assert list(study.run().sources["model"].items.values()) == [["item-4"]]
    request = next(request for request in study.requests() if request.item_id != "item-4")
    study.answer({request.id: "positive"})
    chat_server.reply = says("positive")
    study.run()
    assert given_up(study) == ["item-4"]


def test_a_retry_after_the_test_is_tested_again_and_the_export_verifies(chat_server, location, tmp_path):
    chat_server.reply = failing(lambda: error(400, "No"))
    terms = {"schemas": [SENTIMENT], "contracts": CONTRACT, "humans": Humans(fill_in=False, audit_rate=0), "seed": 1}
    with Study(**location(), cascade=Cascade(llm(chat_server)), **terms) as study:
        study.add_items(notes(300, odd=range(0, 300, 30)))

        def finish(**options):
            study.run(**options)
            while requests := study.requests():
                study.answer({request.id: "positive" for request in requests})
                study.run()
            assert study.status().contracts["c"].status == "met"
            return study.status().schemas["sentiment"].pending

        assert finish() == sum(not item.labelled for item in study.given_up()) > 0
        chat_server.reply = says("positive")
        assert finish() > 0
        assert finish(retry_failed=True) == 0
        assert all(item.labelled for item in study.given_up())
        study.export(tmp_path / "export")
    assert verify(tmp_path / "export")


def test_the_command_line_names_the_item_and_retries_it(chat_server, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "items.csv").write_text("id,text\n" + "".join(f"{n['id']},{n['text']}\n" for n in notes(30, [7])))
    (tmp_path / "study.yaml").write_text(
        "items: [items.csv]\nschemas: [{kind: choice, name: sentiment, labels: [positive, negative]}]\n"
        f"cascade: [{{kind: llm, name: m, model: m, base_url: '{chat_server.url}'}}]\n"
    )
    chat_server.reply = failing(lambda: error(400, "Invalid prompt"))
    for command in ("run", "calls --failed", "calls --given-up --json"):
        assert main(command.split()) == 0
        assert "item-7" in capsys.readouterr().out
    chat_server.reply = says("positive")
    assert main(["run", "--retry-failed"]) == main(["calls", "--failed"]) == 0
    assert "item-7" not in capsys.readouterr().out


def picky(item):
    if "ODD" in item["text"]:
        raise ValueError("cannot read it")
    return "positive"


async def picky_async(item):
    return picky(item)


@pytest.mark.parametrize(
    "source",
    [picky, picky_async, lambda items: list(map(picky, items)), Jury("j", [picky, lambda item: "positive"])],
    ids=["plain", "async", "batched", "jury"],
)
def test_an_exception_that_recurs_in_a_second_run_gives_up_its_item_alone(source):
    study = study_of(source, notes(50, odd=[7]))
    first = study.run()
    assert (first.stopped, given_up(study)) == ("failures", [])
    assert "cannot read it (item" in str(first)
    assert (study.run().stopped, given_up(study)) == ("done", ["item-7"])


def test_a_function_that_fails_on_most_items_has_a_bug_and_gives_up_none():
    study = study_of(Function("f", picky), notes(50, odd=range(10, 50)))
    assert [study.run().stopped for _ in range(3)] == ["failures"] * 3
    assert not given_up(study)


@pytest.mark.parametrize(
    ("choice", "lasting"),
    [
        *(({"finish_reason": reason}, True) for reason in ("length", "MAX_TOKENS", "model_length")),
        *(({"finish_reason": reason}, True) for reason in ("content_filter", "SAFETY", "guardrail_intervened")),
        ({"native_finish_reason": "RECITATION"}, True),
        *(({"finish_reason": reason}, False) for reason in ("error", "abort", "insufficient_system_resource", "OTHER")),
        ({"error": {"code": 502, "message": "Provider disconnected"}}, False),
    ],
    ids=str,
)
def test_a_reply_that_says_it_was_cut_filtered_or_failed_is_no_label(chat_server, choice, lasting):
    chat_server.reply = says("positive")
    chat_server.reply["choices"][0] |= choice
    study = study_of(llm(chat_server, retries=0))
    assert study.run().stopped == ("done" if lasting else "failures")
    assert [told.label for told in study.engine.told.values()] == [None] * lasting


def test_a_label_stands_if_only_the_limit_that_we_set_ended_the_words_after_it(chat_server):
    chat_server.reply = completion(tokens=[token("positive", 0.9)], finish="length")
    assert answers(llm(chat_server, max_tokens=1))[0].label == "positive"


@pytest.mark.parametrize(
    "message", ['[{"details": [{"retryDelay": "0.3s"}]}]', "Please try again in 300ms.", "Retry after 0.3 seconds"]
)
def test_a_wait_that_is_asked_for_in_the_body_is_kept(chat_server, message):
    chat_server.reply = lambda _: (
        web.Response(status=429, text=message) if len(chat_server.times) < 2 else says("positive")
    )
    answers(llm(chat_server))
    assert 0.3 <= chat_server.times[1] - chat_server.times[0] < 2


@pytest.mark.parametrize("message", ["Rate limit exceeded: free-models-per-day", "Daily token limit reached"])
def test_a_daily_quota_stops_the_run_at_once(chat_server, message):
    chat_server.reply = lambda _: error(429, message)
    with pytest.raises(SourceError, match="quota"):
        study_of(llm(chat_server, concurrency=1), 30).run()
    assert len(chat_server.requests) == 1


def test_an_error_for_too_low_a_limit_raises_the_limit(chat_server):
    too_low = "Could not finish the message because max_tokens or model output limit was reached."
    chat_server.reply = lambda request: error(400, too_low) if request["max_tokens"] < 200 else says("positive")
    assert {told.label for told in answers(llm(chat_server), 30)} == {"positive"}


def test_the_timeout_bounds_a_response_that_drips(chat_server):
    async def drip(_):
        response = web.StreamResponse()
        await response.prepare(chat_server.http)
        while True:
            await response.write(b" ")
            await asyncio.sleep(0.02)

    chat_server.reply = drip
    assert "did not answer within 0.2 s" in str(study_of(llm(chat_server, timeout=0.2, retries=0)).run())


@pytest.mark.parametrize("broken", [{"choices": [{"message": {"content": 3}}]}, {"choices": []}])
def test_a_billed_reply_that_cannot_be_read_counts_against_the_budget(chat_server, broken, monkeypatch):
    monkeypatch.setattr("labelproof.cascade.caller._backoff", lambda _: 0)
    chat_server.reply = broken | {"usage": {"prompt_tokens": 50, "completion_tokens": 1}}
    study = study_of(llm(chat_server, **PRICES), 20, budgets=Budgets(model_usd=0.06))
    assert study.run().stopped == "budget"
    assert 0 < study.status().model_usd <= 0.06
    assert study.status().model_usd == approx(0.006 * len(chat_server.requests))


@pytest.mark.parametrize(
    ("usage", "options", "usd"),
    [
        ({"prompt_tokens_details": {"cached_tokens": 40}}, {}, 0.004),
        ({"prompt_tokens_details": {"cached_tokens": 40}}, {"usd_per_million_cached_input": 10}, 0.0024),
        ({"prompt_cache_hit_tokens": 40}, {"usd_per_million_cached_input": 100}, 0.006),
        ({"cost": 0.001}, {}, 0.001),
        ({"cost": 0.001, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.02}}, {}, 0.021),
        ({"cost": -1, "prompt_tokens_details": None}, {}, 0.006),
    ],
)
def test_cached_tokens_and_a_reported_cost_are_used(chat_server, usage, options, usd):
    chat_server.reply["usage"] |= usage
    assert study_of(llm(chat_server, **PRICES, **options)).run().usd == approx(usd)


def test_the_budget_holds_where_the_server_charges_more_than_the_prices_say(chat_server):
    chat_server.reply["usage"]["cost"] = 0.1
    study = study_of(llm(chat_server, concurrency=1, **PRICES), 20, budgets=Budgets(model_usd=0.55))
    assert (study.run().stopped, study.status().model_usd) == ("budget", approx(0.5))


STUCK = """
import asyncio, sys, time
from labelproof import Cascade, Choice, Study
from labelproof.sources import Function, Jury

def plain(item):
    if item.id == "3":
        print("stuck", flush=True)
        time.sleep(600)
    return "a"

async def blocking(item): return plain(item)
async def threaded(item): return await asyncio.to_thread(plain, item)
async def stubborn(item):
    while item.id == "3":
        print("stuck", flush=True)
        try: await asyncio.sleep(600)
        except BaseException: pass

sources = {"pool": Function("f", plain, concurrency=4), "jury": Jury("j", [plain, threaded])} | globals()
study = Study(":memory:", schemas=[Choice("s", ["a", "b"])], cascade=Cascade(sources[sys.argv[1]]))
study.add_items([{"id": n, "text": str(n)} for n in range(9)])
study.run()
"""


@pytest.mark.parametrize("source", ["plain", "pool", "blocking", "threaded", "stubborn", "jury"])
def test_ctrl_c_ends_a_run_whose_function_is_stuck(source):
    def default_sigint():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", STUCK, source], **pipes, preexec_fn=default_sigint) as process:
        try:
            assert process.stdout.readline().startswith(b"stuck")
            time.sleep(0.1)
            os.kill(process.pid, signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=15)[1]
        finally:
            process.kill()
