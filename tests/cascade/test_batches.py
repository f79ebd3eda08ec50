"""`LLM(batch=True)`: half the price, a sample at once, and nothing paid twice."""

from collections import Counter

import pytest
from aiohttp import web
from pytest import approx

from labelproof import Budgets, Cascade, Choice, SelectiveRisk, SourceError, Study, verify
from labelproof.sources import Jury
from tests.mock_llm import asked, completion, error, says
from tests.running import SENTIMENT, Listening, llm, study_of, texts

pytestmark = pytest.mark.slow

PRICES = {"usd_per_million_input": 100, "usd_per_million_output": 1000}
CALL_USD = 0.006
CONTRACT = [SelectiveRisk("c", schema="sentiment", error=0.1)]


def batched(server, **options):
    return llm(server, batch=True, **PRICES | options)


def paid(server):
    """How many prompts were paid for once, twice and so on."""
    return Counter(Counter(map(asked, server.requests + server.batches.billed)).values())


def bill(server):
    return CALL_USD * (len(server.requests) + len(server.batches.billed) / 2)


def test_people_start_at_once_and_a_later_run_collects_the_rest(chat_server, location, tmp_path):
    def opened():
        cascade = Cascade(batched(chat_server))
        return Study(**location(), schemas=[SENTIMENT], cascade=cascade, contracts=CONTRACT, seed=1)

    with opened() as study:
        study.add_items(texts(300))
        report = study.run()
        assert (report.stopped, report.sources["model"].in_batch, report.failed) == ("batch", 270, 0)
        assert len(study.requests()) == len(chat_server.requests) == 30
        study.answer({request.id: "positive" for request in study.requests()})
    with opened() as study:
        assert (study.run().stopped, len(chat_server.batches.created)) == ("batch", 1)
        chat_server.batches.finish()
        assert study.run().stopped == "done"
        while requests := study.requests():
            study.answer({request.id: "positive" for request in requests})
            study.run()
        assert study.status().contracts["c"].status == "met"
        assert study.status().model_usd == approx(CALL_USD * (30 + 270 / 2))
        study.export(tmp_path / "export")
    assert verify(tmp_path / "export")
    assert paid(chat_server) == {1: 300}
    assert "file-1" not in chat_server.batches.files


class Crashing(Listening):
    """Dies at the n-th time that it is told to store a job or calls, before or after it has done so."""

    countdown, after = -1, False

    def _write(self, write, *arguments, **options):
        self.countdown -= 1
        if self.countdown == 0 and not self.after:
            raise SystemExit
        result = write(*arguments, **options)
        if self.countdown == 0:
            raise SystemExit
        return result

    def batch_jobs(self, store=None, remove=None):
        return self._write(super().batch_jobs, store, remove) if store or remove else super().batch_jobs()

    def record(self, results):
        from_batch = any(call.seconds == 0 for call in results.calls)
        return self._write(super().record, results) if from_batch else super().record(results)


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("write", [1, 2, 3, 4])
def test_no_crash_pays_twice(chat_server, write, after):
    engine = Crashing()
    study = study_of(batched(chat_server), 40, engine=engine)
    engine.countdown, engine.after, crashes = write, after, 0
    for _ in range(4):
        try:
            report = study.run()
        except SystemExit:
            crashes += 1
        chat_server.batches.finish()
    assert (crashes, report.stopped, len(engine.told)) == (1, "done", 40)
    assert paid(chat_server) == {1: 40}
    assert study.status().model_usd == approx(bill(chat_server))


@pytest.mark.parametrize("step", ["upload", "before create", "create", "retrieve", "download"])
def test_no_lost_response_pays_twice(chat_server, step):
    study = study_of(batched(chat_server), 40)
    chat_server.batches.faults[step] = lambda: error(502)
    for _ in range(2):
        study.run()
        chat_server.batches.finish()
    chat_server.batches.faults.clear()
    study.run()
    chat_server.batches.finish()
    assert study.run().stopped == "done"
    assert paid(chat_server) == {1: 40}
    assert study.status().model_usd == approx(bill(chat_server))


def test_the_budget_holds_with_a_batch_under_way(chat_server):
    engine = Listening()
    study = study_of(batched(chat_server), 200, engine=engine, budgets=Budgets(model_usd=0.5))
    for _ in range(12):
        report = study.run()
        assert study.status().model_usd + sum(job.reserved_usd for job in engine.batch_jobs()) <= 0.5 + 1e-9
        chat_server.batches.finish()
        assert bill(chat_server) <= 0.5
    study.run()
    assert report.stopped in ("budget", "batch") and bill(chat_server) > 0.4
    study = study_of(batched(chat_server), 200, engine=engine, budgets=Budgets(model_usd=9))
    study.run()
    chat_server.batches.finish()
    assert (study.run().stopped, paid(chat_server)) == ("done", {1: 200})


def test_an_expired_batch_keeps_its_finished_lines_and_the_others_are_sent_again(chat_server):
    study = study_of(batched(chat_server), 100)
    study.run()
    chat_server.batches.finish("expired", only=30)
    report = study.run()
    assert (report.stopped, report.sources["model"].abstained) == ("batch", 0)
    chat_server.batches.finish()
    assert (study.run().stopped, paid(chat_server)) == ("done", {1: 100})
    assert len(chat_server.requests) == 2


def test_a_line_that_fails_gets_ordinary_calls_and_is_given_up(chat_server):
    chat_server.reply = lambda request: error(400, "No") if asked(request).endswith("w 33") else says("positive")
    study = study_of(batched(chat_server), 60)
    study.run()
    chat_server.batches.finish()
    assert study.run().stopped == "done"
    assert [item.item_id for item in study.given_up()] == ["33"]


def test_a_batch_above_the_accounts_token_limit_is_halved(chat_server):
    study = study_of(batched(chat_server), 121)
    study.run()
    chat_server.batches.finish("failed", code="token_limit_exceeded")
    while study.run().stopped == "batch":
        chat_server.batches.finish()
    assert [batch["requests"] for batch in chat_server.batches.created] == [120, 60, 58]
    assert paid(chat_server) == {1: 121}


def test_a_batch_that_fails_or_a_server_without_batches_is_named(chat_server):
    study = study_of(batched(chat_server), 40)
    study.run()
    chat_server.batches.finish("failed", code="model_not_found")
    with pytest.raises(SourceError, match="could not run batch batch-0: it failed with model_not_found"):
        study.run()
    chat_server.batches.faults["upload"] = lambda: web.Response(status=404)
    with pytest.raises(SourceError, match="batch API refused /files"):
        study.run()


def test_a_batch_that_the_provider_has_lost_is_paid_again_only_on_request(chat_server):
    study = study_of(batched(chat_server), 40)
    study.run()
    chat_server.batches.created.clear()
    with pytest.raises(SourceError, match="no longer has batch batch-0"):
        study.run()
    assert study.run(retry_failed=True).stopped == "batch"


def test_turning_batch_off_still_waits_for_what_was_submitted(chat_server):
    engine = Listening()
    study_of(batched(chat_server), 40, engine=engine).run()
    study = study_of(llm(chat_server, **PRICES), 40, engine=engine)
    assert study.run().stopped == "batch"
    chat_server.batches.finish()
    assert (study.run().stopped, paid(chat_server)) == ("done", {1: 40})


def test_a_batch_is_written_as_a_reasoning_model_needs_it(chat_server):
    def reply(request):
        if "max_tokens" in request:
            return error(400, "Unsupported parameter: 'max_tokens'")
        return says("positive") if request["max_completion_tokens"] > 1000 else completion("", finish="length")

    chat_server.reply = reply
    study = study_of(batched(chat_server), 40)
    study.run()
    chat_server.batches.finish()
    assert study.run().stopped == "done"
    assert (len(chat_server.requests), len(chat_server.batches.billed)) == (2, 40)
    assert {told.label for told in study.engine.told.values()} == {"positive"}


def test_a_jury_and_several_schemas_go_by_batch_together(chat_server):
    chat_server.reply = says('{"sentiment": "positive", "tone": "calm"}')
    members = [batched(chat_server, name=name, model=name, one_call=True) for name in "ab"]
    study = Study(
        ":memory:", schemas=[SENTIMENT, Choice("tone", ["calm", "angry"])], cascade=Cascade(Jury("j", members))
    )
    study.add_items(texts(40))
    assert study.run().stopped == "batch"
    chat_server.batches.finish()
    assert (study.run().stopped, paid(chat_server)) == ("done", {2: 40})
    assert len(chat_server.requests) == 2
