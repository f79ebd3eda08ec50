"""Potato configs, migrated by the command and then loaded and run."""

import json
from pathlib import Path

import pytest
import yaml
from PIL import Image

from labelproof import Choice, MultiChoice, Number, Ordinal, Regions, Study, Text, Trace
from labelproof.cli import main
from labelproof.files.study_file import read_study_file
from tests.mock_llm import asked, says
from tests.studies import answer_all, make_items

BASE = """
data_files: [data/reviews.json]
item_properties: {id_key: key, text_key: body}
annotation_schemes:
  - annotation_type: radio
    name: mood
    description: How does it sound?
    labels: [positive, {name: negative, tooltip: Cross}]
"""
ITEMS = make_items(400)


@pytest.fixture
def migrate(tmp_path, monkeypatch, capsys):
    """Migrates a config that lies in another folder, and returns the notes, or the error."""
    monkeypatch.chdir(tmp_path)

    def migrate(config, cell=lambda item: item["guess"], status=0):
        Path("old/data").mkdir(parents=True, exist_ok=True)
        rows = ({"key": item["id"], "body": item["text"], "old": cell(item)} for item in ITEMS)
        Path("old/data/reviews.json").write_text("\n".join(map(json.dumps, rows)))
        Path("old/config.yaml").write_text(config)
        assert main(["migrate-config", "old/config.yaml"]) == status, capsys.readouterr().err
        return "".join(capsys.readouterr())

    return migrate


def engine(*sources, rest=""):
    return f"{BASE}labeling_engine:\n  sources: [{', '.join(sources)}]\n  {rest}\n"


def written():
    return yaml.safe_load(Path("study.yaml").read_text())


@pytest.mark.parametrize(
    "cell",
    [
        lambda item: item["guess"],
        lambda item: {"label": item["guess"], "confidence": item["score"]},
        lambda item: {"mood": {"label": item["guess"], "confidence": item["score"]}},
    ],
)
def test_a_static_source_runs_to_a_met_stepwise_contract(migrate, cell):
    rest = """contracts: [{id: good, kind: selective_risk, schema: mood, error: 0.2}]
  humans: {dev_fraction: 0.4, audit_rate: 0, calibration_rate: auto}
  budgets: {human_labels: 300}"""
    notes = migrate(engine("{id: old, kind: static, field: old}", rest=rest), cell)
    assert "remove it to get planned" in notes and "calibration_rate: no equivalent" in notes
    with Study.from_file("study.yaml") as study:
        answer_all(study, ITEMS)
        definition = study.definition()
        assert study.status().contracts["good"].status == "met"
    assert definition.contracts[0].procedure == "stepwise"
    assert (definition.humans.dev_fraction, definition.budgets.human_labels) == (0.4, 300)


@pytest.mark.parametrize(("setting", "accepted"), [("", True), ("llm_labeling: {confidence_threshold: 0.8}", False)])
def test_icl_labeling_becomes_a_model_with_a_legacy_threshold(migrate, chat_server, setting, accepted):
    chat_server.reply = lambda request: says("positive", 0.75 if "review i1\n" in asked(request) + "\n" else 0.9)
    migrate(f"""{BASE}
ai_support: {{enabled: true, endpoint_type: ollama, ai_config: {{model: m, base_url: "{chat_server.url[:-3]}"}}}}
icl_labeling:
  verification: {{sample_rate: 0.2}}
  {setting}
""")
    with Study.from_file("study.yaml") as study:
        study.run()
        assert study.definition().humans.audit_rate == 0.2
        statuses = {label.item_id: label.status for label in study.labels()}
    assert (statuses["i0"], statuses["i1"] == "accepted_uncertified") == ("accepted_uncertified", accepted)


def test_each_type_of_scheme_becomes_its_schema_and_labels_stay_text(migrate):
    notes = migrate(f"""{BASE}
  - {{annotation_type: select, name: code, labels: [yes, no, 007, 1.10, 3]}}
  - {{annotation_type: likert, name: stars, size: 3, min_label: Poor}}
  - {{annotation_type: slider, name: heat, min_value: 0, max_value: 1.5}}
  - {{annotation_type: multiselect, name: tags, labels: [a, b]}}
  - {{annotation_type: image_annotation, name: things, labels: [{{name: cat, color: red}}]}}
  - {{annotation_type: process_reward, name: steps}}
  - {{annotation_type: text, name: why}}
  - {{annotation_type: number, name: age}}
  - {{annotation_type: ranking, name: order}}
port: 8000
""")
    file = read_study_file("study.yaml")
    assert file.fields == {"body": "text", "steps": "trace"}
    assert file.schemas == (
        Choice("mood", {"positive": None, "negative": "Cross"}, description="How does it sound?"),
        Choice("code", ["yes", "no", "007", "1.10", "3"]),
        Ordinal("stars", {1: "Poor", 2: None, 3: None}),
        Number("heat", 0, 1.5),
        MultiChoice("tags", ["a", "b"]),
        Regions("things", ["cat"]),
        Trace("steps", ["correct", "incorrect"]),
        Text("why"),
    )
    for note in "port: no equivalent", "labels[0].color: no equivalent", "'age' needs a range", "type 'ranking'":
        assert note in notes and note in Path("study.yaml").read_text()


def test_models_keep_their_settings_and_no_key_is_copied(migrate):
    notes = migrate(
        engine(
            "{id: a, kind: llm, endpoint_type: vllm, model: x, api_key: sk-secret, token: sk-secret,"
            " confidence: {method: k_sample, samples: 3}}",
            "{id: b, kind: judge, endpoint_type: openai, model: y, api_key: '${MY_KEY}', rubric: Be fair}",
            "{id: panel, kind: jury, members: [a, b]}",
            "{id: small, kind: trained}",
            "{id: spare, kind: static, field: old}",
            rest="cascade: [small, panel]",
        )
    )
    ((a, b),) = (source.sources for source in read_study_file("study.yaml").sources)
    assert (a.base_url, a.confidence, a.samples, a.api_key_env) == (
        "http://localhost:8000/v1",
        "k_sample",
        3,
        "A_API_KEY",
    )
    assert (b.kind, b.base_url, b.rubric, b.api_key_env) == ("judge", None, "Be fair", "MY_KEY")
    assert "labelproof distill" in notes and "sources[4]: left out" in notes
    assert "sk-secret" not in notes + Path("study.yaml").read_text()


def test_without_a_cascade_the_first_source_stands_alone_and_answers_only_contracted_schemas(migrate):
    sources = "{id: a, kind: llm, endpoint_type: ollama, model: x}", "{id: b, kind: static, field: old}"
    config = engine(*sources, rest="contracts: [{id: shares, kind: ppi, schema: mood}]")
    migrate(config.replace("labeling_engine", "  - {annotation_type: text, name: why}\nlabeling_engine"))
    assert [(source["name"], source["schemas"]) for source in written()["cascade"]] == [("a", ["mood"])]


def test_items_are_never_sent_to_a_guessed_provider(migrate):
    rest = "contracts: [{id: shares, kind: ppi, schema: mood}]"
    assert "no source was migrated" in migrate(engine("{id: a, kind: llm, endpoint_type: other, model: x}", rest=rest))
    assert "cascade" not in written() and written()["x-contracts"]
    with Study.from_file("study.yaml") as study:
        assert study.run().answered == 0


def test_a_disabled_engine_stays_off(migrate):
    assert "not enabled" in migrate(engine("{id: a, kind: static, field: old}", rest="enabled: false"))
    assert "cascade" not in written()


def test_an_existing_study_file_is_kept(migrate):
    migrate(BASE)
    assert "--force" in migrate(BASE, status=2)
    assert main(["migrate-config", "old/config.yaml", "--out", "old/config.yaml", "--force"]) == 2
    assert main(["migrate-config", "old/config.yaml", "--force"]) == 0


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("- a list", "must be a mapping"),
        ("port: 8000", "none of its annotation_schemes"),
        ("annotation_schemes: [{name: x}]", "annotation_schemes[0].annotation_type must be given"),
        (engine("{id: a, kind: static, field: old}", rest="cascade: [b]"), "there is no source 'b'"),
        (engine("{id: a, kind: static, field: old}", rest="humans: {audit_rate: 7}"), "needs fixing"),
    ],
)
def test_a_bad_config_is_refused_with_its_cause(migrate, config, cause):
    assert cause in migrate(config, status=2)


@pytest.mark.parametrize(
    ("setting", "file", "cell"),
    [
        ("", "media/a.png", "/media/a.png"),
        ("media_directory: shots", "shots/sub/a b.png", "/media/sub/a%20b.png"),
        ("media_directory: shots", "shots/a.png", "a.png"),
        ("", "media/a.png", "media/a.png"),
        ("", "data/a.png", "a.png"),
    ],
)
def test_images_are_found_where_potato_finds_them(migrate, setting, file, cell):
    Path("old", file).parent.mkdir(parents=True)
    Image.new("RGB", (3, 2)).save(Path("old", file))
    scheme = "  - {annotation_type: image_annotation, name: things, source_field: old, labels: [cat]}\n"
    migrate(BASE + scheme + setting, cell=lambda item: cell)
    assert written()["fields"] == {"body": "text", "old": "image"}
    with Study.from_file("study.yaml") as study:
        study.run()
        assert study.status().items == len(ITEMS)
