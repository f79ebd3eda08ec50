"""What the admin page says and does, without a browser."""

import html
import json
import re

import pytest
from PIL import Image

from labelproof import PPI, Choice, Custom, Humans, InputError, SelectiveRisk, Study, Text, verify
from labelproof.cli import main
from labelproof.server.pages import routes
from labelproof.server.pages.local_server import LocalServer
from tests.pages import Visitor, small_study
from tests.servers import OWNER, hosting
from tests.studies import answer_all, make_items, make_study, other

ITEMS = make_items(1000)
TRUTH = {item["id"]: item["truth"] for item in ITEMS}
STUDY_FILE = """
items: items.jsonl
schemas: [{kind: choice, name: sentiment, labels: [positive, negative]}]
cascade: [{kind: recorded, name: model, label: guess, confidence: score}]
contracts: [{kind: selective_risk, id: accuracy, schema: sentiment, error: 0.1}]
seed: 1
"""


def started(items=ITEMS, **terms):
    study = make_study(**terms)
    study.add_items(items)
    study.run()
    return study


def answer_batch(study, limit=None, tell=lambda label: label, annotator="kim"):
    study.answer({request.id: tell(TRUTH[request.item_id]) for request in study.requests(limit=limit)}, annotator)
    study.run()


def revealed(study):
    return study.engine.evidence(reveal=False).schemas["sentiment"].revealed


def markup(owner):
    return "".join(owner.get(path).raise_for_status().text for path in ("admin", "admin/details"))


def words(owner):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup(owner))).split())


@pytest.fixture
def admin(serve):
    return lambda study: Visitor(serve(study).admin_link)


def test_it_uses_the_words_of_the_command_line(admin):
    study = started()
    answer_batch(study)
    page = words(admin(study))
    for line in str(study.status()).splitlines()[3:-3]:
        said = re.sub(r"^ *([\d,]+) +[\d.]+%", r"\1", line).replace("accuracy:", "accuracy")
        assert " ".join(said.split()) in page
    assert re.search(rf"Left to answer about [\d,]+ {study.status().open_requests} requests open now", page)


def test_it_shows_totals_and_charts_and_no_item_of_the_test_sample(admin):
    contracts = [SelectiveRisk("accuracy", schema="sentiment", error=0.1), PPI("shares", schema="sentiment")]
    study = started(contracts=contracts, humans=Humans(audit_rate=0.02))
    answer_all(study, ITEMS, ["calibration"])
    page = words(owner := admin(study))
    for part in ("Every look", "Error against coverage", "Reliability of model", "People alone", "Audits"):
        assert part in page
    assert "Machine with people" in page and "What is promised" in owner.get("certificate").text
    assert set(re.findall(r"review (i\d+)", page)) == {mistake.item_id for mistake in study.mistakes()}
    assert not revealed(study)


def test_it_does_not_tell_how_the_machine_does_on_labels_that_are_not_tested_yet(admin):
    pages = []
    for tell in (lambda label: label, other):
        study = started()
        answer_batch(study)
        dev = len(study.examples())
        answer_batch(study, 10, tell)
        assert len(study.examples()) == dev and study.status().contracts["accuracy"].status == "insufficient"
        pages.append(markup(admin(study)))
    assert pages[0] == pages[1]


def test_it_lists_the_mistakes_on_dev_and_everyones_work(admin):
    study = started()
    study.skip(study.requests()[0].id, "ana", reason="unclear")
    answer_batch(study, 5, other)
    study.add_labels({"i1": "positive", "i2": "negative"}, annotator="vendor")
    page, mistake = words(admin(study)), study.mistakes()[0]
    assert f"review {mistake.item_id} model {mistake.predicted}" in page
    for row in ("ana 0 0 1", "kim 5 0 0", "vendor 0 2 0", "unclear 1"):
        assert row in page


def test_a_person_who_is_asked_again_has_the_same_count_of_answers_everywhere(admin):
    study = started(humans=Humans(review="always"))
    answer_batch(study, tell=other)
    answer_batch(study)
    (kim,) = study.team()["sentiment"].people
    assert kim.answers == study.status().human_labels > study.status().schemas["sentiment"].human
    assert f"kim {kim.answers} 0 0" in words(admin(study))


def test_an_item_is_shown_with_its_image(admin, tmp_path):
    Image.new("RGB", (4, 4)).save(tmp_path / "a.png")
    items = [item | {"image": "a.png"} for item in ITEMS[:200]]
    study = started(items, fields={"image": "image"}, media=tmp_path, duplicates="separate")
    answer_batch(study, 1, other)
    owner = admin(study)
    address = html.unescape(re.search('<img src="(admin/media[^"]*)"', markup(owner))[1])
    assert owner.get(address).headers["content-type"] == "image/png"
    assert owner.get("admin/media?item=none&field=image").status_code == 404


def test_a_target_that_is_out_of_reach_is_the_next_step_and_not_its_requests(admin):
    items = make_items(1000, doubt=0.5, power=0.01)
    study = started(items, error=0.02)
    answer_all(study, items, ["calibration"])
    assert study.status().action == "change_target" and study.status().open_requests > 500
    assert re.search("Next step accuracy is out of reach .* better source", words(admin(study)))


def test_a_pilot_is_not_told_to_run(admin):
    study = make_study()
    study.add_items(ITEMS)
    study.run(pilot=10)
    owner = admin(study)
    assert "Answer the pilot's 10 open requests" in (page := words(owner)) and "labelproof run" not in page
    study.answer({request.id: TRUTH[request.item_id] for request in study.requests()})
    assert "Read the mistakes" in words(owner)


def test_a_changed_study_file_is_the_next_step_and_no_contract_is_called_met(tmp_path, monkeypatch):
    (tmp_path / "items.jsonl").write_text("".join(f"{json.dumps(item)}\n" for item in ITEMS))
    (file := tmp_path / "study.yaml").write_text(STUDY_FILE)
    assert main(["run", str(file)]) == 0
    with Study.from_file(file) as study:
        answer_all(study, ITEMS)
    pages = []

    def edit_meanwhile(server, until):
        pages.append(words(owner := Visitor(server.admin_link)))
        file.write_text(STUDY_FILE.replace("0.1", "0.01"))
        pages.append(words(owner))

    monkeypatch.setattr(LocalServer, "keep_running", edit_meanwhile)
    assert main(["label", str(file), "--no-browser", "--port", "0"]) == 0
    assert "Contracts met 1 of 1" in pages[0] and "Contracts met Not known" in pages[1]
    assert "Next step study.yaml has changed" in pages[1] and f"labelproof run {file}" in pages[1]
    assert "accuracy before the change: met" in pages[1]


def test_on_a_server_it_says_that_images_await_upload(tmp_path):
    Image.new("RGB", (4, 4)).save(tmp_path / "a.png")
    with hosting(pages=routes) as server:
        study = make_study(**server.study(), fields={"image": "image"}, media=tmp_path)
        study.add_items(item | {"image": "a.png", "text": ""} for item in ITEMS[:1])
        (tmp_path / "a.png").unlink()
        with pytest.raises(InputError, match="uploaded"):
            study.run()
        page = words(Visitor(f"{server.study()['location']}/admin#{OWNER}"))
    assert re.search("Next step Run the study to upload .* labelproof run", page)


def test_it_says_what_made_a_study_stale(admin):
    answer_all(study := started(), ITEMS, ["calibration"])
    (stricter := make_study(study.engine, error=0.02)).run()
    assert stricter.status().contracts["accuracy"].status == "stale"
    assert "What changed: The contract 'accuracy' changed (error)." in words(admin(stricter))


def test_it_tells_of_the_audits_that_refuted_a_claim(admin):
    answer_all(study := started(humans=Humans(audit_rate=0.05)), ITEMS, ["calibration", "fill_in"])
    audits = study.status().open_requests
    answer_batch(study, tell=other)
    page = words(admin(study))
    assert re.search(rf"Audits (found|refuted an earlier result:) \d+ of {audits} ", page)
    assert "No audit" not in page


def test_certify_says_what_it_did(admin):
    study = started()
    answer_batch(study)
    study.answer({request.id: TRUTH[request.item_id] for request in study.requests()[:-1]})
    owner = admin(study)
    first, second = (owner.post("admin/certify", json={}).json()["text"] for _ in range(2))
    assert first.startswith("accuracy was tested at look 1: ") and study.status().contracts["accuracy"].detail in first
    assert second == "Nothing new could be tested, so no look was spent."


def test_its_export_is_one_that_verify_accepts(admin, tmp_path):
    answer_all(study := started(), ITEMS)
    (tmp_path / "export.zip").write_bytes(admin(study).post("admin/export", json={}).content)
    assert verify(tmp_path / "export.zip") and revealed(study)


def test_it_is_closed_to_annotators_and_to_other_sites(serve):
    served = serve(study := started())
    kim, owner = Visitor(served.link), Visitor(served.admin_link)
    kim.cookies.set("labelproof-owner", served.link.split("#")[1])
    assert {kim.get(path).status_code for path in ("admin", "admin/progress", "admin/details", "certificate")} == {401}
    bodies = {"certify": {}, "export": {}, "label": {}, "invite": {"role": "owner", "name": "x"}, "revoke": {"id": "x"}}
    bodies |= {"settle": {"schema": "s", "item": "i", "label": "x"}, "exclude": {"name": "x", "excluded": True}}
    assert kim.get("admin/media?item=i1&field=text").status_code == 403
    for action, body in bodies.items():
        assert kim.post(f"admin/{action}", json=body).status_code == 403
        assert owner.post(f"admin/{action}", json=body, headers={"X-Labelproof": ""}).status_code == 403
    assert not revealed(study)


def test_it_opens_for_a_study_with_no_items_and_for_labels_that_cannot_be_compared(admin):
    empty = make_study(schemas=[Choice("sentiment", ["a", "b"]), Text("summary")])
    empty.add_annotator("kim")
    own_loss = small_study(Custom("summary", lambda a, b: float(a != b), version="1"), {"text": "t"}, "x")
    own_loss.answer({request.id: "y" for request in own_loss.requests()})
    for study, said in ((empty, "Add items"), (own_loss, "your own code")):
        assert said in words(admin(study))


def test_names_stay_text(admin):
    name = "<b>x</b>"
    study = small_study(Choice(name, [name, "y"]), {"text": name}, name, name=name, title=name)
    study.skip(study.requests()[0].id, "ana", reason=f"{name} is unclear")
    study.answer({request.id: name for request in study.requests()}, annotator=name)
    assert name not in (page := markup(admin(study))) and "&lt;b&gt;x&lt;/b&gt; is unclear" in page
