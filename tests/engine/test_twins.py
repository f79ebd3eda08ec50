"""Items with identical fields are asked once, and share the label."""

from collections import Counter

import numpy as np
import orjson
import pytest

from labelproof import PPI, Budgets, Cascade, Choice, Humans, NoWorseThanHuman, Recall, Study, verify
from labelproof.core.codec import to_data
from labelproof.engine.blocks import stored_probabilities
from labelproof.planning.facts import state_from
from labelproof.planning.review.policy import read_journal
from labelproof.sources import Function, Prediction, Recorded
from tests.twins import COMMON, LABELS, NO, SCENARIOS, YES, Corpus, error_outcome, risk

pytestmark = pytest.mark.slow


def by_text(study, rows):
    """The distinct final labels of each text."""
    texts, found = {row["id"]: row["text"] for row in rows}, {}
    for label in study.labels():
        found.setdefault(texts[label.item_id], set()).add(label.value)
    return found


def assert_verifies(study, folder):
    study.export(folder)
    assert not (problems := verify(folder).problems), problems


def hopeless(texts=20, times=3, location=":memory:", **terms):
    """A study whose model abstains, so that people label all of it."""
    corpus = Corpus()
    rows = corpus.rows(corpus.texts(texts, 0) * times)
    study = corpus.study(location, cascade=Cascade(Function("model", lambda item: None, version="1")), **terms)
    study.add_items(rows)
    return corpus, study, rows


def ids_of(rows, text):
    return [row["id"] for row in rows if row["text"] == text]


def test_each_text_goes_once_to_the_model_and_once_to_people(location, tmp_path):
    corpus = Corpus()
    study = corpus.study(**location(), humans=Humans(review="off"))
    study.add_items(rows := corpus.rows(corpus.texts(100, 0.5) * 5))
    status = corpus.finish(study).status()
    assert set(corpus.calls.values()) == {1} and len(corpus.calls) == 100
    assert status.human_labels == len(corpus.asked) == 100
    assert by_text(study, rows) == {text: {truth} for text, truth in corpus.truth.items()}
    assert (status.schemas["kind"].human, status.schemas["kind"].shared) == (500, 400)
    assert_verifies(study, tmp_path / "out")


@pytest.mark.parametrize(
    "contract",
    [
        risk(),
        pytest.param(risk(over="dataset", error=0.04), marks=pytest.mark.slow),
        pytest.param(risk(procedure="stepwise"), marks=pytest.mark.slow),
        PPI("claim", schema="kind", max_width=0.08),
        Recall("claim", schema="kind", label=YES, at_least=0.9),
    ],
    ids=["planned", "dataset", "stepwise", "ppi", "recall"],
)
def test_sharing_changes_no_draw_and_no_test(contract, tmp_path):
    """This is why a claim holds: it is the one that a study which asks for every copy would make."""

    def study_of(duplicates):
        corpus = Corpus(3)
        study = corpus.study(contracts=[contract], duplicates=duplicates, humans=Humans(review="off"))
        common = corpus.text(COMMON, YES, True, 0.9)
        study.add_items(corpus.rows([common] * 500 + corpus.texts(350, 0.08, sharp=True) * 3))
        return corpus.finish(study)

    def decisions(study):
        journal = study.engine.evidence(reveal=False).schemas["kind"].journal
        interim = [fact for fact in journal if fact.kind == "estimated" and not fact.body["final"]]
        return [(fact.kind, fact.body) for fact in journal if fact.kind != "shared" and fact not in interim]

    shared, separate = study_of("share"), study_of("separate")
    assert decisions(shared) == decisions(separate)
    assert shared.status().contracts["claim"].status == "met"
    assert shared.status().contracts["claim"].claim == separate.status().contracts["claim"].claim
    assert shared.status().human_labels < 0.8 * separate.status().human_labels
    assert_verifies(shared, tmp_path)


def test_only_wrong_machine_labels_give_way(tmp_path):
    """Taking the common text's right labels out of the accepted ones would leave the rest above the target."""
    corpus = Corpus(1)
    study = corpus.study()
    common = corpus.text(COMMON, YES, True, 0.99)
    study.add_items(rows := corpus.rows([common] * 3000 + corpus.texts(500, 0.12) * 3))
    outcome = error_outcome(corpus, corpus.finish(study))
    assert outcome.met and not outcome.false
    found = by_text(study, rows)
    assert all(len(labels) == 1 for labels in found.values())
    assert all(found[text] == {corpus.truth[text]} for text in corpus.asked)
    origins = Counter(label.origin for label in study.labels() if label.item_id in set(ids_of(rows, COMMON)[:300]))
    assert origins["machine"] > 200
    assumptions = " ".join(study.certificate().assumptions)
    assert "largest set of duplicates is 3,000 items (66.7%)" in assumptions and "gave way" in assumptions
    assert_verifies(study, tmp_path)


def test_a_correction_reaches_every_copy_but_one_with_a_label_of_its_own(tmp_path):
    corpus, study, rows = hopeless(times=4)
    first, second, *_ = ids_of(rows, "text 0")
    study.add_labels({first: YES})
    corpus.truth["text 0"] = YES
    corpus.finish(study)
    study.add_labels({second: NO}, annotator="lee")
    labels = {label.item_id: label.value for label in study.labels()}
    assert [labels[item] for item in ids_of(rows, "text 0")] == [YES, NO, NO, NO]
    assert study.status().schemas["kind"].human == len(rows)
    assert_verifies(study, tmp_path)


def test_an_edited_answer_reaches_every_copy():
    corpus, study, rows = hopeless()
    study.run()
    request = study.requests()[0]
    corpus.finish(study)
    changed = LABELS[corpus.truth[request.item["text"]] == YES]
    study.answer({request.id: changed}, annotator="kim")
    assert by_text(study, rows)[request.item["text"]] == {changed}


def test_a_label_outlives_its_item_and_follows_the_text(tmp_path):
    corpus, study, rows = hopeless()
    answers = corpus.finish(study).status().human_labels
    study.remove_items(ids_of(rows, "text 0"))
    edited = {"id": ids_of(rows, "text 1")[0], "text": "text 2"}
    study.add_items(late := [{"id": "late", "text": "text 0"}, edited])
    labels = {label.item_id: label.value for label in corpus.finish(study).labels()}
    assert [labels[row["id"]] for row in late] == [corpus.truth["text 0"], corpus.truth["text 2"]]
    assert study.status().human_labels == answers
    assert_verifies(study, tmp_path)


def test_a_twin_is_asked_for_if_the_one_with_the_request_is_removed():
    corpus, study, _ = hopeless()
    study.run()
    study.remove_items([request.item_id for request in study.requests()])
    corpus.finish(study)
    assert all(label.value == truth for label, truth in corpus.labelled(study))


def test_a_skipped_text_is_not_asked_again():
    corpus, study, _ = hopeless()
    study.run()
    skipped = study.requests()[0]
    study.skip([skipped.id], annotator="kim")
    corpus.finish(study, lambda request: request.id != skipped.id)
    assert skipped.item["text"] not in corpus.asked
    assert (study.status().schemas["kind"].pending, study.status().schemas["kind"].skipped) == (3, 1)


def test_overlap_asks_different_people_on_one_item():
    corpus = Corpus()
    study = corpus.study(humans=Humans(overlap=1))
    study.add_items(corpus.with_a_third(300, 0.05))
    study.run()
    asked = Counter((request.item["text"], request.item_id) for request in study.requests())
    assert set(asked.values()) == {3} and len({text for text, _ in asked}) == len(asked)


def test_a_budget_pays_for_texts_not_copies():
    corpus, study, _ = hopeless(texts=40, times=5, budgets=Budgets(human_labels=40), humans=Humans(review="off"))
    assert corpus.finish(study).status().schemas["kind"].human == 200


@pytest.mark.parametrize("text", ["", "  ", None])
def test_empty_items_are_no_duplicates(text):
    _, study, _ = hopeless(texts=1, times=1)
    study.add_items([{"id": f"empty {number}", "text": text} for number in range(3)])
    study.run()
    assert not study.engine.evidence().items.copies


def test_twins_agree_in_every_field_and_in_the_bytes_of_their_files(tmp_path):
    for name, content in {"a.wav": b"one", "b.wav": b"one", "c.wav": b"two"}.items():
        (tmp_path / name).write_bytes(content)
    fields = {"text": "text", "sound": "audio", "extra": "data"}
    study = Study(":memory:", schemas=[Choice("kind", LABELS)], fields=fields, media=tmp_path)
    first = {"text": "plumless", "sound": "a.wav", "extra": {"x": 1, "y": 2}, "note": 1}
    changes = [{}, {"sound": "b.wav", "extra": {"y": 2, "x": 1}, "note": 2}, {"sound": "c.wav"}, {"text": "plumless "}]
    study.add_items([first | change | {"id": str(number)} for number, change in enumerate(changes)])
    assert study.engine.evidence().items.copies == [1]


def test_equal_checksums_do_not_make_twins():
    study = Study(":memory:", schemas=[Choice("kind", LABELS)])
    for number, text in enumerate(["plumless", "buckeroo", "buckeroo"]):  # the two words have the same CRC-32
        study.add_items([{"id": str(number), "text": text}])
        items = study.engine.evidence().items
    assert (items.copies, items.originals) == ([2], [1])


def test_recorded_answers_stay_each_row_s_own():
    cascade = Cascade(Recorded("old", label="guess"))
    study = Study(":memory:", schemas=[Choice("kind", LABELS)], cascade=cascade)
    study.add_items([{"id": guess, "text": "same", "guess": guess} for guess in LABELS])
    study.run()
    facts = study.engine.evidence().schemas["kind"]
    assert facts.labels_of(facts.predictions[0]) == LABELS


def test_a_contract_that_compares_people_gets_each_item_s_own_answers():
    corpus = Corpus()
    study = corpus.study(contracts=[NoWorseThanHuman("judge", schema="kind")])
    study.add_items(corpus.rows(corpus.texts(10, 0.1) * 30))
    study.run()
    assert len({request.item_id for request in study.requests()}) > 10


@pytest.mark.parametrize("change", [{"duplicates": "separate"}, {"fields": {"text": "text", "id": "text"}}])
def test_items_that_cease_to_be_twins_are_tested_anew(change, tmp_path):
    corpus = Corpus()
    study = corpus.study()
    study.add_items(corpus.rows(corpus.texts(300, 0.03, sharp=True) * 4))
    assert corpus.finish(study).status().schemas["kind"].shared
    study = corpus.study(study.engine, **change)
    study.run()
    assert study.status().contracts["claim"].status != "met" and not study.status().schemas["kind"].shared
    assert corpus.finish(study).status().contracts["claim"].status == "met"
    assert_verifies(study, tmp_path)


def test_the_choice_is_stored_with_the_study():
    corpus, study, _ = hopeless(duplicates="separate")
    again = corpus.study(study.engine, cascade=study.cascade)
    assert corpus.finish(again).status().human_labels >= 60
    assert to_data(again.engine.definition())["duplicates"] == "separate"


def test_examples_and_mistakes_name_a_text_once():
    corpus = Corpus()
    study = corpus.study()
    study.add_items(corpus.with_a_third(300, 0.0, right=False))
    corpus.finish(study, pilot=60)
    assert [mistake.item["text"] for mistake in study.mistakes()] == [COMMON]
    assert [example.item["text"] for example in study.examples()].count(COMMON) == 1


def slipping_on_the_common_text():
    corpus = Corpus()
    study = corpus.study()
    study.add_items(corpus.with_a_third(1500, 0.03, sharp=True))
    study.run(pilot=60)
    slip = next(request for request in study.requests() if request.item["text"] == COMMON)
    study.answer({slip.id: NO}, annotator="kim")
    return corpus, corpus.finish(study, pilot=60), slip


def test_a_slip_on_the_common_text_gets_a_second_opinion(tmp_path):
    corpus, study, _ = slipping_on_the_common_text()
    for person in ("lee", "max", "lee"):
        corpus.finish(study, lambda request, who=person: request in study.requests(annotator=who), annotator=person)
    assert by_text(study, corpus.items)[COMMON] == {YES} and corpus.asked[COMMON] <= 3
    assert study.status().contracts["claim"].status == "met"
    assert not any(person.doubted for person in study.engine.team()["kind"].people)
    assert_verifies(study, tmp_path)


def test_the_owner_s_ruling_on_dev_labels_its_twins_and_removes_no_error_from_a_test(tmp_path):
    corpus, study, slip = slipping_on_the_common_text()
    study.overrule({slip.item_id: YES})
    assert by_text(corpus.finish(study), corpus.items)[COMMON] == {YES}
    state = state_from(study.engine.evidence(), "kind")
    copies = np.array([at for at, item in enumerate(corpus.items) if item["text"] == COMMON and not state.dev[at]])
    answered = copies[state.people.given[copies] > 0]
    read_journal(state)
    assert len(answered) and not any(state.values.opinions.dev[answered])
    assert_verifies(study, tmp_path)


def test_an_early_test_does_not_reach_for_a_shared_label_deep_in_the_sample():
    corpus = Corpus(2)
    study = corpus.study(contracts=[PPI("claim", schema="kind")])
    study.add_items(corpus.with_a_third(3000, 0.05))
    study.run()
    study.answer({request.id: corpus.truth[request.item["text"]] for request in study.requests()[:60]})
    assert study.certify().contracts["claim"].metrics["missing"] == 0


def test_copies_have_their_twin_s_probabilities():
    def model(item):
        return Prediction(YES, 0.8, probabilities={YES: 0.8, NO: 0.2})

    study = Study(":memory:", schemas=[Choice("kind", LABELS)], cascade=Cascade(Function("model", model, version="1")))
    study.add_items([{"id": name, "text": "same"} for name in "ab"])
    study.run()
    with study.engine.joined() as (_, ledger):
        assert list(stored_probabilities(ledger, "kind")(0, np.array([1]))) == [(1, {YES: 0.8, NO: 0.2})]


@pytest.mark.parametrize(
    ("forge", "finding"),
    [
        (lambda items, other: items["originals"].__setitem__(0, other), "their fields differ"),
        (lambda items, other: items.update(copies=[], originals=[]), "it has no duplicate"),
        (lambda items, other: items["originals"].__setitem__(0, items["copies"][-1]), "contradicts itself"),
    ],
)
def test_verify_rechecks_which_items_are_twins(forge, finding, tmp_path):
    corpus, study, _ = hopeless()
    corpus.finish(study).export(tmp_path)
    facts = orjson.loads((path := tmp_path / "evidence/facts.json").read_bytes())
    forge(facts["items"], int(facts["items"]["originals"][0] == 0))
    path.write_bytes(orjson.dumps(facts))
    assert finding in str(verify(tmp_path).problems)


def test_verify_finds_a_changed_shared_label(tmp_path):
    corpus, study, _ = hopeless()
    corpus.finish(study).export(tmp_path)
    answered = {answer.position for answer in study.engine.evidence().schemas["kind"].answers}
    rows = [orjson.loads(line) for line in (tmp_path / "labels.jsonl").read_bytes().splitlines()]
    row = next(row for position, row in enumerate(rows) if position not in answered)
    row["kind"] = LABELS[row["kind"] == YES]
    (tmp_path / "labels.jsonl").write_bytes(b"".join(orjson.dumps(row) + b"\n" for row in rows))
    assert f"item {row['id']!r} in labels.jsonl: kind is" in str(verify(tmp_path).problems)


def test_a_stream_s_second_opinions_go_to_the_twin_that_was_answered(tmp_path):
    corpus = Corpus()
    study = corpus.study(contracts=[risk(late_items="monitor")], humans=Humans(review="always"))
    texts = corpus.texts(150, 0.08, sharp=True)
    for size in (100, 150, 150):
        study.add_items(corpus.rows(texts[:size] + corpus.texts(size, 0.08, sharp=True)))
        corpus.finish(study)
    for _ in range(3):
        study.decide(corpus.rows(texts))
        corpus.finish(study)
    assert all(len(labels) == 1 and None not in labels for labels in by_text(study, corpus.items).values())
    assert_verifies(study, tmp_path)


@pytest.mark.parametrize("name", SCENARIOS)
def test_every_scenario_of_the_benchmark_runs_and_verifies(name, monkeypatch, tmp_path):
    finish, studies = Corpus.finish, []
    monkeypatch.setattr(Corpus, "finish", lambda *given, **more: studies.append(given[1]) or finish(*given, **more))
    assert SCENARIOS[name](0).answers > 0
    assert_verifies(studies[-1], tmp_path)
