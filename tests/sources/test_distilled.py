"""Training a small model on a study's labels, and using it as a first tier."""

import json
from pathlib import Path

import numpy as np
import pytest

from labelproof import Cascade, Choice, ConflictError, DefinitionError, InputError, MultiChoice, Number, Study
from labelproof.cli import main
from labelproof.core.media import Media
from labelproof.core.records import Item
from labelproof.core.source import Task
from labelproof.sources import Distilled, Function
from tests.studies import LABELS, answer_all, make_items, make_study, true_error
from tests.topics import TOPICS, learn, learning_study, make_texts

SENTIMENT = Choice("sentiment", LABELS)
TEXT = {"text": "text"}


def reviews(count, prefix="i"):
    """Four in five give their label away by a word."""
    items = make_items(count, prefix=prefix)
    for number, item in enumerate(items):
        item["text"] += f" {'superb' if item['truth'] == 'positive' else 'awful'}" * bool(number % 5)
    return items


def labelled(items, schema=SENTIMENT, fields=TEXT):
    study = Study(":memory:", schemas=[schema], fields=fields)
    study.add_items(items)
    study.add_labels({item["id"]: item["truth"] for item in items})
    return study


def predict(source, rows, schema=SENTIMENT):
    return source.predict([Item("x", row) for row in rows], Task(schema=schema, fields={}, media=Media(".")))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_distilled_tier_spares_the_dear_one_and_keeps_the_contract():
    small, items, calls = labelled(reviews(100)).distill(), reviews(1000, "new"), []
    truth = {item["id"]: item["truth"] for item in items}
    dear = Function("dear", lambda item: calls.append(item.id) or truth[item.id], version="1", usd_per_item=0.02)
    study = make_study(cascade=Cascade(small, dear))
    study.add_items(items)
    answer_all(study, items)
    assert study.status().contracts["accuracy"].status == "met"
    assert len(calls) < 500 and true_error(study, items) <= 0.1


def test_cert_items_are_never_learned_and_machine_labels_only_if_asked():
    study, items = make_study(), reviews(600)
    study.add_items(items)
    sampled = answer_all(study, items, ["calibration"])
    dev = len(study.examples())
    assert 0 < dev < len(sampled)
    assert study.distill().card.examples == {"dev": dev}
    assert study.distill(machine=True).card.examples.keys() == {"dev", "machine"}


def test_the_model_does_not_look_better_on_the_items_that_it_learned():
    noise = make_items(200)
    for number, item in enumerate(noise):
        item["text"] = f"a{number % 100} b{number % 100} c{number % 100}"  # each text twice, with one random label
        item["truth"] = noise[number % 100]["truth"]
    source = labelled(noise).distill()
    right = np.mean(np.array(predict(source, noise).values) == [item["truth"] for item in noise])
    assert right == pytest.approx(source.card.agreement) and right < 0.7


@pytest.mark.parametrize("method", ["distill", "save_learner"])
def test_after_a_learner_the_agreement_is_that_of_all_items_and_not_of_the_hard_ones(method):
    items = make_texts(2000, clear=0.5)
    source = getattr(learn(learning_study(), items), method)()
    answers = predict(source, items, Choice("topic", TOPICS)).values
    right = np.mean(np.array(answers) == [item["truth"] for item in items])
    assert source.card.agreement_sample == 50
    assert source.card.agreement == pytest.approx(right, abs=0.1)


def test_given_features_are_numbers_or_lists_of_them():
    points = np.random.default_rng(0).normal(size=(90, 2)) * (1000, 0.001)
    schema, fields = Choice("s", ["left", "right", "unseen"]), {"x": "data", "rest": "data"}
    items = [
        {"id": str(i), "x": str(x), "rest": [y, 7], "truth": schema.labels[int(x > 0)]}
        for i, (x, y) in enumerate(points)
    ]
    source = labelled(items, schema, fields).distill(features=["x", "rest"])
    found = predict(source, [{"x": -900, "rest": "[0, 7]"}, {"x": 900, "rest": [0, 7]}], schema)
    assert found.values == ["left", "right"] and found.probabilities[0]["unseen"] < 0.05
    with pytest.raises(InputError, match="item 'x' has 1 numbers in 'rest', where others have 2"):
        predict(source, [{"x": 1, "rest": [0]}], schema)
    gap, mean = ({"x": x, "rest": [0, 7]} for x in ("", points[:, 0].mean()))
    assert predict(source, [gap], schema).confidences == pytest.approx(
        predict(source, [mean], schema).confidences, 1e-3
    )


def test_a_model_that_release_0_1_0_stored_keeps_its_version_and_its_answers():
    source = Distilled("old", Path(__file__).with_name("distilled-0.1.0.npz"))
    found = predict(source, [{"text": "a superb film"}, {"text": "item 2 was awful"}])
    assert source.tier(SENTIMENT, TEXT).version == "a8eefe864da34aa7" and found.values == ["positive", "negative"]
    assert found.confidences == pytest.approx([0.9706536140757807, 0.9371238350868225])


def test_several_of_n_is_learned_label_by_label():
    schema, sets = MultiChoice("s", ["cat", "dog", "emu"]), [[], ["cat"], ["dog"], ["cat", "dog"]]
    items = [{"id": str(i), "text": f"photo {i} {' '.join(sets[i % 4])}", "truth": sets[i % 4]} for i in range(80)]
    source = labelled(items, schema).distill()
    assert predict(source, [{"text": "photo dog cat"}, {"text": "photo"}], schema).values == [["cat", "dog"], []]


def test_the_version_follows_the_weights_and_not_the_files_name():
    def version(count, path):
        return labelled(reviews(count)).distill(path).tier(SENTIMENT, TEXT).version

    assert version(40, "a.npz") == version(40, "b.npz") != version(41, "a.npz")


def test_a_model_for_other_labels_or_fields_is_refused():
    source = labelled(reviews(40)).distill()
    assert source.tier(Choice("topic", LABELS), TEXT) is None
    with pytest.raises(DefinitionError, match="other labels"):
        source.tier(Choice("sentiment", [*LABELS, "mixed"]), TEXT)
    with pytest.raises(DefinitionError, match="reads 'text'"):
        source.tier(SENTIMENT, {"body": "text"})


def test_a_pickle_is_never_loaded_and_other_files_are_never_replaced(tmp_path):
    study = labelled(reviews(40))
    with np.load(study.distill().path) as file:
        np.savez("pickled.npz", **{**file, "idf": file["idf"].astype(object)})
    (tmp_path / "notes.txt").write_text("mine")
    for path, cause in [("pickled.npz", "not a model"), ("notes.txt", "not a model"), ("gone.npz", "no model")]:
        with pytest.raises(DefinitionError, match=cause):
            Distilled("d", path).tier(SENTIMENT, TEXT)
    with pytest.raises(ConflictError, match="kept"):
        study.distill("notes.txt")


@pytest.mark.parametrize(
    ("items", "schema", "features", "cause"),
    [
        (reviews(19), SENTIMENT, (), "needs 20 labels"),
        ([item | {"truth": "positive"} for item in reviews(30)], SENTIMENT, (), "the same label"),
        (reviews(30), SENTIMENT, "truth", "must be a text, trace or data field"),
        ([item | {"truth": 1} for item in reviews(30)], Number("n", 0, 1), (), "cannot answer 'n'"),
    ],
)
def test_what_cannot_be_learned_is_refused(items, schema, features, cause):
    with pytest.raises((ConflictError, DefinitionError), match=cause):
        labelled(items, schema).distill(features=features)


def test_the_command_prints_the_line_that_makes_the_model_a_tier(tmp_path, capsys):
    items, file = reviews(60), tmp_path / "study.yaml"
    (tmp_path / "items.json").write_text(json.dumps(items))
    file.write_text("items: items.json\nschemas: [{kind: choice, name: sentiment, labels: [positive, negative]}]\n")
    with Study.from_file(file) as study:
        study.run()
        study.add_labels({item["id"]: item["truth"] for item in items})
    assert main(["distill", "--out", "models/small.npz"]) == 0
    output = capsys.readouterr().out
    assert "60 labels (60 outside)" in output
    file.write_text(f"{file.read_text()}cascade:\n{output.splitlines()[-1]}\n")
    with Study.from_file(file) as study:
        assert [(tier.name, tier.kind) for tier in study.definition().tiers["sentiment"]] == [("small", "distilled")]
