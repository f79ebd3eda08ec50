"""The server as it is run: its start, its logs, its own planning, and the commands that reach it."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import make_url

from labelproof import Humans, InputError, Study
from labelproof.cli import main
from tests.crowd import label_in_a_crowd
from tests.servers import OWNER, eventually, fresh_database, hosting, serving
from tests.studies import make_items, make_study

ITEMS = make_items(800)
TRUTH = {item["id"]: item["truth"] for item in ITEMS}


def started(server, **terms):
    study = make_study(**server.study(), **terms)
    study.add_items(ITEMS)
    study.run()
    return study


def annotator(server, study, name):
    return Study(**server.study(token=study.engine.create_token("annotator", name).token))


def test_the_server_takes_a_study_to_met_as_answers_arrive():
    with hosting(plan_delay=0) as server:
        study = started(server)
        kim = annotator(server, study, "kim")

        def met():
            kim.answer({request.id: TRUTH[request.item_id] for request in kim.requests()})
            return study.status().contracts["accuracy"].status == "met"

        eventually(met)


def test_planning_that_one_process_left_due_is_done_by_the_next(tmp_path):
    with hosting(tmp_path / "server.db") as server:
        study = started(server)
        study.answer({request.id: TRUTH[request.item_id] for request in study.requests()})
        assert not study.requests()
    with hosting(tmp_path / "server.db", plan_delay=0) as server:
        eventually(Study(**server.study()).requests)


def test_people_claim_in_the_drawn_order_and_a_hold_expires(hosted, monkeypatch):
    study = started(hosted, humans=Humans(hold_seconds=60))
    line, (kim, lee) = [r.id for r in study.requests()], (annotator(hosted, study, n) for n in ("kim", "lee"))
    assert [r.id for person in (kim, lee) for r in person.requests(limit=3, hold=True)] == line[:6]
    later = time.time() + 61
    monkeypatch.setattr("time.time", lambda: later)
    assert [r.id for r in lee.requests(limit=3, hold=True)] == line[:3]


def test_one_persons_bad_answer_fails_nobody_who_answers_at_the_same_time(hosted):
    study = started(hosted)
    kim, requests = annotator(hosted, study, "kim"), study.requests(limit=15)

    def answer(index):
        try:
            return kim.answer({requests[index].id: "positive" if index % 3 else "banana"}).new
        except InputError as error:
            return requests[index].id in str(error) and "refused"

    with ThreadPoolExecutor(15) as pool:
        assert list(pool.map(answer, range(15))) == ["refused", 1, 1] * 5
    assert study.status().human_labels == 10


def test_tokens_are_made_listed_and_revoked_from_the_command_line(hosted, capsys, monkeypatch):
    monkeypatch.setenv("LABELPROOF_TOKEN", OWNER)
    url = hosted.study()["location"]
    assert main(["token", "create", url, "--role", "annotator", "--name", "kim", "--json"]) == 0
    made = json.loads(capsys.readouterr().out)
    assert made["link"] == f"{url}/label#{made['token']}"
    assert main(["token", "revoke", made["id"], url]) == main(["token", "list", url]) == 0
    listed = capsys.readouterr().out
    assert re.search(rf"{made['id']}\s+x\s+annotator\s+kim(\s+\S+ \S+){{2}}", listed) and made["token"] not in listed
    assert main(["status", url, "--token", made["token"]]) == 2
    assert "revoked" in capsys.readouterr().err


def test_a_short_token_cannot_guard_a_server_beyond_loopback(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("LABELPROOF_TOKEN", "secret")
    monkeypatch.setattr("ipaddress.IPv4Address.is_loopback", False)
    assert main(["serve", "--port", "0", "--database", str(tmp_path / "server.db")]) == 2
    assert "at least 20 characters" in capsys.readouterr().err


@pytest.mark.slow
def test_the_first_start_makes_a_token_that_no_log_holds_and_the_database_can_replace(tmp_path, capsys):
    with serving(tmp_path, token="") as first:
        token = re.search(r"lp_\S+", first.greeting)[0]
        assert first.url.startswith("http://127.0.0.1:")
        assert first.api(token=None).get(f"{first.url}/health").json() == {"status": "ok"}
        make_study(**first.study(token=token)).add_items(ITEMS)
        for path in (f"status?token={token}", token, f"{first.url}/api/v1/studies/{token}/status"):
            first.api(token=token).get(path)
    assert first.process.returncode == 0 and not (tmp_path / "labelproof.db-wal").exists()
    lines = [json.loads(line) for line in first.log.read_text().splitlines()]
    assert token not in first.log.read_text()
    added = next(line for line in lines if line.get("route") == "/api/v1/studies/{study}/items")
    assert (added["status"], added["role"], added["study"]) == (200, "owner", "x")
    with serving(tmp_path, token="") as second:
        assert "lp_" not in second.greeting and Study(**second.study(token=token)).status().items == len(ITEMS)
        database = ["--database", str(tmp_path / "labelproof.db")]
        assert main(["token", "create", "--role", "owner", *database]) == 0
        assert second.api(token=capsys.readouterr().out.strip()).get("status").status_code == 200
        assert main(["token", "revoke", added["token"], *database]) == 0
        assert second.api(token=token).get("status").status_code == 401


@pytest.mark.slow
def test_the_server_reports_a_lost_database_and_goes_on_when_it_is_back(postgres):
    import psycopg

    with fresh_database(postgres) as url, hosting(url) as server, psycopg.connect(postgres, autocommit=True) as admin:
        study, name = started(server), make_url(url).database
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        admin.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [name])
        assert server.api().get(f"{server.url}/health").status_code == 503
        assert server.api().get("status").json()["error"] == "StoreError"
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        assert study.status().items == len(ITEMS)


@pytest.mark.slow
@pytest.mark.parametrize("review", ["off", "auto"])
def test_fifty_annotators_lose_and_double_nothing_when_one_of_two_servers_is_killed(tmp_path, postgres, review):
    crowd = label_in_a_crowd(tmp_path, postgres, items=5000, answers=1500, claim=2, review=review)
    assert len({name for _, name, _ in crowd.acknowledged}) == 50
