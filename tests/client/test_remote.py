"""What is particular to a study on a server. The rest is in tests/engine, which runs on every engine."""

import socket
import time
import weakref
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import httpx
import numpy as np
import pytest
from PIL import Image

from labelproof import AccessError, Cascade, ConflictError, InputError, RemoteError, Study
from labelproof.client import RemoteEngine, remote, transport
from labelproof.core.bulk import bulk
from labelproof.core.records import Added, Receipt
from labelproof.sources import Function
from tests.servers import OWNER, hosting, serving
from tests.studies import answer_all, make_items, make_study

ITEMS = make_items(800, doubt=0.6, power=3)
TRUTH = {item["id"]: item["truth"] for item in ITEMS}


class Unreliable(httpx.HTTPTransport):
    """Each request reaches the server, and its first reply is lost."""

    def __init__(self):
        super().__init__()
        self.sent = []

    def handle_request(self, request):
        reply = super().handle_request(request)
        self.sent.append(request)
        if len(self.sent) % 2:
            reply.close()
            raise httpx.ReadError("connection reset")
        return reply


@pytest.fixture
def no_waits(monkeypatch):
    monkeypatch.setattr(transport, "WAIT", lambda _: 0)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(remote, "BATCH_CHARACTERS", 20_000)


def through(server, channel):
    return RemoteEngine(server.study()["location"], OWNER, http=httpx.Client(transport=channel))


def story(study):
    """All that a study replies, from its first item to its certificate."""
    replies = [study.add_items(ITEMS), study.remove_items(["i1", "i2"])]
    study.run()
    while requests := study.requests():
        replies += [requests, study.answer({r.id: TRUTH[r.item_id] for r in requests}), study.certify().contracts]
    replies += [study.add_labels({"i3": "positive"}, "lee"), list(study.labels()), study.status().contracts]
    return [*replies, study.certificate().schemas]


def test_a_study_that_loses_every_first_reply_ends_as_a_local_one(hosted, no_waits, small_batches):
    engine = through(hosted, channel := Unreliable())
    assert story(make_study(engine)) == story(make_study())
    assert sum(request.url.path.endswith("/uploads") for request in channel.sent) > 4


@pytest.mark.slow
def test_one_seed_gives_the_same_on_sqlite_postgresql_and_a_server_that_plans_by_itself(tmp_path, postgres):
    def outcome(**where):
        with make_study(**where) as study:
            study.add_items(ITEMS)
            return answer_all(study, ITEMS), list(study.labels()), study.status().contracts

    expected = outcome(location=tmp_path / "local.db")
    assert expected[2]["accuracy"].status == "met"
    assert outcome(location=postgres, name="one-seed") == expected
    with serving(tmp_path, "--plan-delay", "0") as server:
        assert outcome(**server.study()) == expected


def test_a_call_leaves_no_body_for_the_cycle_collector(hosted):
    replies = []
    http = httpx.Client(event_hooks={"response": [lambda reply: replies.append(weakref.ref(reply))]})
    with bulk():
        make_study(RemoteEngine(hosted.study()["location"], OWNER, http=http)).add_items(ITEMS)
        assert replies and not any(reply() for reply in replies)


def test_a_late_repeat_does_not_undo_a_correction(hosted):
    study = make_study(**hosted.study())
    study.add_items(ITEMS)
    study.run()
    request, http = study.requests(limit=1)[0], hosted.api(token=study.engine.create_token("annotator", "kim").token)

    def send(value, key):
        body = {"answers": [{"request": request.id, "annotator": "kim", "value": value}]}
        return Receipt(**http.post("answers", json=body, headers={"Idempotency-Key": key}).json())

    sent = [send("positive", "a"), send("negative", "b"), send("positive", "a")]
    assert sent == [Receipt(new=1), Receipt(edited=1), Receipt(new=1)]
    assert [label.value for label in study.labels() if label.item_id == request.item_id] == ["negative"]


def test_a_fault_in_the_last_batch_of_an_upload_adds_no_item(hosted, small_batches):
    study = make_study(**hosted.study())
    study.add_items(ITEMS[:1])
    with pytest.raises(InputError, match="twice"):
        study.engine.add_items(remote.ItemBatch([f"n{i % 3}"], ["{}"]) for i in range(4))

    def failing():
        yield from make_items(12_000)
        raise OSError("the disk went away")

    with pytest.raises(OSError, match="went away"):
        study.add_items(failing())
    assert study.status().items == 1
    assert study.add_items(ITEMS) == Added(new=len(ITEMS) - 1, unchanged=1)


def test_listings_are_paged_and_large_results_are_split(hosted, monkeypatch):
    monkeypatch.setattr(remote, "PAGE", 7)
    monkeypatch.setattr(remote, "MAX_BODY_BYTES", 3000)
    here, there = make_study(), make_study(**hosted.study())
    for study in (here, there):
        study.add_items(ITEMS)
        study.run()
    for limit in (None, 0, 7, 15):
        assert there.requests(limit=limit) == here.requests(limit=limit)
    assert there.status().schemas == here.status().schemas


def test_values_that_json_lacks_are_taken_or_refused_as_they_are_locally(hosted):
    study = make_study(**hosted.study())
    study.add_items(ITEMS)
    study.run()
    request = study.requests(limit=np.int64(1))[0].id
    for value in (float("nan"), np.float32("nan"), object(), "\ud800", 10**30):
        with pytest.raises(InputError):
            study.answer({request: value})
    assert study.answer({request: np.str_("positive")}) == Receipt(new=1)


def test_a_changed_definition_replaces_the_teams_only_when_told_to(hosted):
    make_study(**hosted.study()).add_items(ITEMS)
    changed = make_study(**hosted.study(), error=0.2)
    with pytest.raises(ConflictError, match="update"):
        changed.run()
    changed.run(update=True)
    assert Study(**hosted.study()).definition().contracts[0].error == 0.2


@pytest.mark.parametrize("database", ["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def test_two_clients_draw_one_sample_and_pay_for_each_item_once(database, request, tmp_path):
    paid, together = [], Barrier(2)

    def model(item):
        paid.append(item.id)
        time.sleep(0.0002)
        return ITEMS[int(item.id[1:])]["guess"], ITEMS[int(item.id[1:])]["score"]

    def client(where):
        study = make_study(**where, cascade=Cascade(Function("model", model, version="1")))
        together.wait()
        study.add_items(ITEMS)
        study.run()
        return study.requests()

    location = request.getfixturevalue("postgres") if database == "postgres" else tmp_path / "shared.db"
    with hosting(location) as one, hosting(location) as two, ThreadPoolExecutor() as pool:
        first, second = pool.map(client, [one.study("shared"), two.study("shared")])
    assert set(Counter(paid).values()) == {1} and len(paid) == len(ITEMS)
    alone = make_study()
    alone.add_items(ITEMS)
    alone.run()
    assert first == second == alone.requests()


@pytest.fixture
def pictures(tmp_path):
    for item in ITEMS[:300]:
        Image.new("RGB", (2, 2), (int(item["id"][1:]) % 256, 0, 0)).save(tmp_path / f"{item['id']}.png")
    return [item | {"photo": f"{item['id']}.png"} for item in ITEMS[:300]]


def test_only_the_images_of_requested_items_are_uploaded(hosted, tmp_path, pictures):
    study, uploaded = make_study(**hosted.study(), fields={"photo": "image"}, media=tmp_path), []
    record = study.engine.record
    study.engine.record = lambda results: (uploaded.extend(file.path for file in results.media), record(results))
    study.add_items(pictures)
    study.run()
    study.run()
    requests = study.requests()
    assert sorted(uploaded) == sorted(request.item["photo"] for request in requests) and len(uploaded) < 300
    kim = Study(**hosted.study(token=study.engine.create_token("annotator", "kim").token))
    assert kim.engine.media(requests[0].id, "photo").content == (tmp_path / requests[0].item["photo"]).read_bytes()


def test_the_server_waits_for_images_and_never_opens_their_paths(hosted, tmp_path, pictures, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = make_study(**hosted.study(), fields={"photo": "image"}, media=tmp_path)
    study.add_items(pictures)
    study.run()
    study.answer({request.id: TRUTH[request.item_id] for request in study.requests()})
    reopened = Study(**hosted.study())
    reopened.run()
    first, second = study.requests(limit=2)
    assert study.engine.media(first.id, "photo").content == b""
    assert reopened.status().needs_run and "upload the images or recordings" in reopened.status().next_step
    (tmp_path / first.item["photo"]).unlink()
    with pytest.raises(InputError, match="1 of the requested files could not be uploaded"):
        study.run()
    assert study.engine.media(second.id, "photo").content


def test_the_token_comes_from_the_environment_by_default(hosted, monkeypatch):
    monkeypatch.delenv("LABELPROOF_TOKEN", raising=False)
    with pytest.raises(AccessError, match="LABELPROOF_TOKEN"):
        make_study(f"{hosted.url}/studies/x")
    monkeypatch.setenv("LABELPROOF_TOKEN", f"{OWNER}\n")
    assert make_study(hosted.url, name="x").add_items(ITEMS[:2]).new == 2


@pytest.mark.parametrize(
    "url",
    [
        "{}",
        "{}/studies/a/b",
        "{}/studies/x?token=hush",
        "{}/studies/x/label#hush",
        "http://me:hush@127.0.0.1/studies/x",
    ],
)
def test_a_wrong_url_is_refused_without_repeating_its_secret(hosted, url):
    with pytest.raises(InputError) as refusal:
        Study(url.format(hosted.url), token=OWNER)
    assert "hush" not in str(refusal.value)


def test_a_server_that_is_down_is_a_remote_error(no_waits):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(RemoteError, match="did not answer"):
            Study(f"http://127.0.0.1:{unused.getsockname()[1]}/studies/x", token=OWNER)


def test_a_busy_proxy_is_waited_for_and_a_redirect_is_not_followed(hosted, no_waits):
    replies = [httpx.Response(502), httpx.Response(429), httpx.Response(200, content=b"null")]
    replies += [httpx.Response(302, headers={"Location": f"{hosted.url}/login"}), httpx.Response(200, text="<html>")]
    engine = through(hosted, httpx.MockTransport(lambda _: replies.pop(0)))
    assert engine.definition() is None
    for status in (302, 200):
        with pytest.raises(RemoteError, match=f"answered {status}"):
            engine.status()
