import csv
import gzip
import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from labelproof import Study
from labelproof.cli import COMMANDS
from tests.cli.sheets import fill, finish, load, save
from tests.mock_llm import error, says
from tests.servers import OWNER, hosting
from tests.studies import make_items


def start(cli, items, options=""):
    save("reviews.csv", items)
    cli(f"init reviews.csv --error 0.1 --seed 1 --no-learner {options}")
    return items


def test_a_study_goes_from_a_file_to_certified_labels(cli):
    items = start(cli, make_items(1000))
    assert cli("status").out.endswith("labelproof run\n")
    assert "labelproof requests --out todo.csv" in cli("run").out
    assert finish(cli, items) == 0
    assert cli("status").out.endswith("labelproof export\n")
    assert cli("certify --json")["contracts"]["accuracy"]["status"] == "met"
    assert "Machine labels accepted, by source" in cli("certificate").out
    assert "labels.csv" in cli("export --json")["files"]
    assert cli("verify").out.startswith("Verified")
    exported = load("out/labels.csv")
    assert len(exported) == 1000
    assert 0 < sum(row["label"] != row["truth"] for row in exported) <= 100
    assert cli("certificate --json")["contracts"] == json.loads(Path("out/certificate.json").read_text())["contracts"]
    assert cli("status study.db --json") == cli("status --json")


@pytest.mark.slow
@pytest.mark.parametrize(("name", "options"), [("cifar10", ""), ("mmlu_cascade", "--source llama8b --source gpt4o")])
def test_recorded_models_on_real_data_end_with_every_item_labelled(cli, data, name, options):
    path = data / "replay" / f"{name}.csv.gz"
    with gzip.open(path, "rt", encoding="utf-8") as file:
        items = list(csv.DictReader(file))
    cli(f"init --seed 1 --no-learner {options}", path)
    cli("run")
    assert finish(cli, items) == 0
    cli("export")
    exported = load("out/labels.csv")
    accepted = [row["label"] != row["truth"] for row in exported if row["label_origin"] == "machine"]
    print(f"{name}: {len(accepted)} of {len(items)} accepted, {sum(accepted) / len(accepted):.2%} wrong")
    assert len(exported) == len(items)
    assert all(row["label_status"] == "accepted" for row in exported)
    assert sum(accepted) / len(accepted) < 0.075  # one study in ten may pass the target of 0.05, but not by much


def test_an_infeasible_contract_has_its_own_exit_status(cli):
    items = start(cli, [{**item, "score": 0.5} for item in make_items(400, doubt=1, power=1)])
    cli("run")
    assert finish(cli, items) == 1
    assert "infeasible" in cli("certify", status=1).out


def test_failed_calls_have_their_own_exit_status_and_the_next_run_repeats_them(cli, chat_server):
    start(cli, [{"text": f"review {n}"} for n in range(3)], f"--labels good,bad --model m --base-url {chat_server.url}")
    Path("study.yaml").write_text(Path("study.yaml").read_text().replace("model: m", "model: m\n    retries: 0"))
    assert cli("plan --json")["calls"] == 3
    assert not Path("study.db").exists()
    chat_server.reply = lambda _: error(401, "wrong key")
    assert "key" in cli("run", status=4).err
    chat_server.reply = lambda _: error(503, "busy")
    assert "failed" in cli("run", status=4).out
    assert "busy" in cli("calls --failed").out
    chat_server.reply = says("good", 0.999)
    assert cli("run", status=None).code != 4
    assert sum(call["error"] is None for call in cli("calls --json")) == 3
    assert cli("plan --json")["calls"] == 0


def test_answering_a_pilot_stays_within_it(cli):
    items = start(cli, make_items(300, doubt=0.9, power=1))
    cli("run --pilot 30")
    cli("requests --out todo.csv")
    fill("todo.csv", items)
    assert "labelproof mistakes" in cli("answer todo.csv").out
    assert "A pilot tests no contract.\n\nNext:" in cli("status").out
    assert cli("status --json")["schemas"]["label"]["predictions_wanted"] == 0
    asked = {row["item_id"] for row in load("todo.csv")}
    wrong = {item["id"] for item in items if item["id"] in asked and item["guess"] != item["truth"]}
    assert {mistake["item_id"] for mistake in cli("mistakes --json")} == wrong != set()
    assert f"of {len(wrong)} mistakes" in cli("mistakes").out


def test_the_study_may_be_named_before_or_after_a_file_or_folder(cli):
    items = start(cli, make_items(200), "--out a.yaml")
    assert "start with `labelproof run a.yaml`" in cli("export a.yaml", status=2).err
    cli("run a.yaml --existing", status=2)
    assert not Path("a.db").exists()
    cli("run a.yaml")
    cli("requests a.yaml --out todo.csv --limit 2")
    fill("todo.csv", items)
    assert cli("answer a.yaml todo.csv --json")["new"] == cli("answer todo.csv a.db --json")["unchanged"] == 2
    for line, folder in {"a.yaml one": "one", "two a.db": "two", "-s a.yaml --out three": "three"}.items():
        assert cli(f"export {line} --json")["folder"] == folder


def test_status_says_when_the_study_file_has_not_been_applied(cli):
    start(cli, make_items(200))
    cli("run")
    Path("study.yaml").write_text(Path("study.yaml").read_text().replace("error: 0.1", "error: 0.2"))
    assert "study.yaml has changed since the last run" in cli("status").out
    cli("run")
    assert "has changed" not in cli("status").out


def test_status_and_export_say_when_the_items_file_has_changed(cli):
    start(cli, make_items(200))
    cli("run")
    save("reviews.csv", make_items(200))
    assert "has changed" not in cli("status").out
    save("reviews.csv", make_items(220))
    assert "reviews.csv has changed since the last run" in cli("status").out
    assert "reviews.csv has changed since the last run" in cli("export").out
    cli("run")
    assert "has changed" not in cli("status").out + cli("export").out


def test_python_prints_the_status_as_the_command_does(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    start(cli, make_items(200))
    cli("run")
    with Study("study.db") as study:
        assert cli("status").out.startswith(f"{study.status()}\n  labelproof requests")


def test_an_llm_is_planned_before_it_is_paid_and_no_price_is_made_up(cli, chat_server):
    save("reviews.csv", [{"text": f"review {n}"} for n in range(20)])
    assert cli(f"init reviews.csv --labels good,bad --model m --base-url {chat_server.url}").out.endswith(" plan\n")
    planned = cli("plan").out
    assert "Label this text as good or bad." in planned
    assert "Expected cost: unknown for m." in planned
    assert "Next: labelproof run" in planned
    assert not chat_server.requests


def test_labels_by_item_id_are_pointed_to_their_own_command(cli):
    start(cli, make_items(200))
    cli("run")
    save("mine.csv", [{"id": "1", "label": "positive"}])
    assert "import-labels" in cli("answer mine.csv", status=2).err


def test_a_file_name_is_refused_where_it_would_mislead(cli):
    start(cli, make_items(200), "--error 10%")
    cli("run")
    assert "at most 10% of" in cli("status").out
    assert "an export is a folder" in cli("export labels.csv", status=2).err
    assert "name a .csv" in cli("requests --out todo.xls", status=2).err
    assert not Path("labels.csv").exists()


def test_a_person_with_nothing_left_is_told_that_the_rest_is_for_others(cli):
    start(cli, make_items(200))
    cli("run")
    cli("requests --out kim.csv --annotator kim")
    assert "for other people" in cli("requests --annotator lee").out


def test_a_database_alone_is_not_told_to_call_the_sources(cli):
    start(cli, make_items(200, doubt=0.9))
    cli("run --pilot 20")
    assert "labelproof mistakes study.db" in cli("status study.db").out
    cli("run study.db", status=4)
    said = cli("status study.db").out
    assert "Only the study file or script" in said
    assert "labelproof run" not in said


def test_removed_items_stay_out_and_outside_labels_become_final(cli):
    start(cli, make_items(200))
    cli("run")
    assert cli("remove i0 i1 --json") == {"removed": 2}
    save("old.csv", [{"Key": "i2", "Verdict": "POSITIVE "}, {"Key": "i3", "Verdict": ""}])
    assert cli("import-labels old.csv --id key --label verdict --annotator kim --json")["new"] == 1
    assert cli("run --json")["status"]["items"] == 198
    with Study("study.db") as study:
        assert [(x.item_id, x.value) for x in study.labels() if x.origin == "human"] == [("i2", "positive")]


@pytest.mark.slow
def test_a_study_file_can_name_a_server_and_an_annotator_needs_only_a_token(cli, monkeypatch):
    items = start(cli, make_items(300))
    with hosting() as server:
        url = server.study("reviews")["location"]
        Path("study.yaml").write_text(f"store: {url}\n" + Path("study.yaml").read_text())
        assert "token" in cli("run", status=2).err
        monkeypatch.setenv("LABELPROOF_TOKEN", OWNER)
        cli("run")
        with server.api("reviews") as api:
            token = api.post("/tokens", json={"role": "annotator", "name": "kim"}).raise_for_status().json()["token"]
        cli(f"requests {url} --token {token} --out todo.csv --limit 5")
        fill("todo.csv", items)
        assert "Stored 5 new labels" in cli(f"answer todo.csv {url} --token {token}").out
        assert cli(f"status {url} --json")["human_labels"] == 5
        Path("study.yaml").write_text(Path("study.yaml").read_text().replace("error: 0.1", "error: 0.2"))
        assert "update" in cli("run", status=2).err
        cli("run --update")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_progress_shows_on_a_terminal_and_leaves_json_clean(cli):
    start(cli, make_items(300))
    terminal, stderr = os.openpty()
    command, shown = [sys.executable, "-m", "labelproof", "run", "--json"], b""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, env=os.environ | {"TERM": "xterm"}) as run:
        os.close(stderr)
        with suppress(OSError):
            while chunk := os.read(terminal, 4096):
                shown += chunk
        assert json.load(run.stdout)["status"]["items"] == 300
    os.close(terminal)
    assert b"300 of 300" in shown
    assert cli("run").err == ""


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("status", "there is no study study.yaml here"),
        ("stauts", "Did you mean 'status'?"),
        ("run reviews.csv", "is data, not a study"),
        ("run --pilot none", "Invalid value for '--pilot'"),
        ("requests todo.csv", "give --out todo.csv"),
        ("init reviews.csv --error 5", "such as 0.05 or 5%"),
        ("init missing.csv", "cannot read missing.csv"),
        ("run bad.yaml", "bad.yaml, line 1: shemas: unknown key"),
    ],
)
def test_a_mistake_gets_one_message_and_exit_status_2(cli, line, message):
    Path("reviews.csv").write_text("text\nfine\n")
    Path("bad.yaml").write_text("shemas: []")
    assert message in cli(line, status=2).err
    assert sorted(path.name for path in Path().iterdir()) == ["bad.yaml", "reviews.csv"]


def test_a_script_gets_the_error_as_json(cli):
    assert cli("status --json", status=2)["error"] == "NotFoundError"


def test_ctrl_c_ends_without_a_traceback_and_the_next_run_goes_on(cli):
    Path("items.csv").write_text("text\none\n")
    Path("model.py").write_text("def guess(item): raise KeyboardInterrupt")
    Path("study.yaml").write_text(
        "items: items.csv\nschemas: {kind: choice, name: s, labels: [a, b]}\n"
        "cascade: {kind: function, name: f, function: 'model:guess'}\n"
        "contracts: {id: c, kind: threshold_legacy, schema: s, threshold: 0.5}"
    )
    assert "Interrupted" in cli("run", status=130).err
    Path("model.py").write_text("def guess(item): return 'a'")
    assert cli("run --json")["run"]["sources"]["f"]["answered"] == 1


@pytest.mark.parametrize("command", [command for group in COMMANDS.values() for command in group])
def test_every_command_has_help(cli, command):
    assert f"Usage: labelproof {command}" in cli(f"{command} --help").out
    assert f"  {command} " in cli("--help").out


def test_help_and_status_load_no_heavy_library(cli):
    start(cli, make_items(200))
    cli("run")
    script = "import sys; from labelproof.cli import main; main(sys.argv[1:]); print(*sys.modules)"

    def loaded(command):
        return set(subprocess.check_output([sys.executable, "-c", script, command], text=True).split())

    assert not loaded("--help") & {"click", "attrs", "numpy"}
    assert not loaded("status") & {"numpy", "openai", "rich", "alembic", "PIL", "shapely", "openpyxl", "httpx"}


@pytest.mark.parametrize(
    ("contract", "is_unfinished"), [("kind: ppi", False), ("kind: selective_risk, error: 5%", True)]
)
def test_an_export_misses_labels_only_where_every_item_is_to_get_one(cli, contract, is_unfinished):
    save("reviews.csv", make_items(300))
    Path("study.yaml").write_text(
        "items: reviews.csv\n"
        "schemas: {kind: choice, name: label, labels: [positive, negative]}\n"
        "cascade: {kind: recorded, name: model, label: guess}\n"
        f"contracts: {{id: claim, schema: label, {contract}}}\n"
    )
    cli("run")
    assert ("Not finished" in cli("export").out) == is_unfinished
