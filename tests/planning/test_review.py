"""People make mistakes: second opinions, careless people, the owner's rulings and gold items."""

import random
import time

import orjson
import pytest

from labelproof import (
    PPI,
    Budgets,
    Choice,
    ConflictError,
    Custom,
    Humans,
    NotFoundError,
    Number,
    Recall,
    SelectiveRisk,
    verify,
)
from labelproof.cli import main
from labelproof.planning.review import policy
from tests.annotators import careful, constant, doubted, slipping, work, wrong_share
from tests.studies import LABELS, make_items, make_study, other

ITEMS = make_items(1500, doubt=0.2)
TRUTH = {item["id"]: item["truth"] for item in ITEMS}
GUESS = {item["id"]: item["guess"] for item in ITEMS}
CAREFUL, SLOPPY, RANDOM = careful(TRUTH), slipping(TRUTH, LABELS, 0.2), slipping(TRUTH, LABELS, 1)
MANY = [*LABELS, *"cdefg"]


def started(review="auto", items=ITEMS, humans=None, **terms):
    study = make_study(humans=Humans(**{"audit_rate": 0, "review": review} | (humans or {})), **terms)
    study.add_items(items)
    study.run()
    return study


def result(study):
    return study.status().contracts["accuracy"]


def team(study):
    return study.team()["sentiment"]


def final(study, item):
    return next(label.value for label in study.labels() if label.item_id == item)


def answer(study, person, item, label):
    (request,) = [request for request in study.requests() if request.item_id == item]
    study.answer({request.id: label}, annotator=person)
    study.run()


def is_asked(study, item):
    return item in {request.item_id for request in study.requests()}


def test_careful_people_cost_a_few_trials_and_keep_the_plain_claim():
    studies = [started(review) for review in ("off", "auto")]
    plain, auto = (work(study, dict.fromkeys("ab", CAREFUL)).total() for study in studies)
    assert plain < auto <= plain + 10
    assert result(studies[0]) == result(studies[1])


@pytest.mark.parametrize("names", ["abc", pytest.param("a", marks=pytest.mark.slow)])
def test_slips_that_put_the_target_out_of_reach_are_reviewed_away(location, names, tmp_path):
    study = started(error=0.08, **location())
    answers = work(study, dict.fromkeys(names, SLOPPY)).total()
    assert result(study).status == "met"
    assert "after a second opinion on each disagreement" in result(study).claim
    assert answers < 900
    assert wrong_share(study, TRUTH) < 0.05
    assert not doubted(study)
    assert ("one person answering twice" in str(study.certificate())) >= (names == "a")
    assert verify(study.export(tmp_path / "out")).problems == ()


@pytest.mark.slow
def test_without_review_the_same_people_label_most_items():
    assert work(started("off", error=0.08), dict.fromkeys("abc", SLOPPY)).total() > 1000


def test_the_loop_that_names_nobody_ends():
    study, rng = started(error=0.08), random.Random(0)
    while requests := study.requests():
        study.answer({request.id: SLOPPY(request.item_id, rng) for request in requests})
        study.run()
    assert "second opinion" in result(study).claim


def test_disagreements_and_a_tenth_of_the_rest_go_to_another_person():
    study = started("always", humans={"dev_fraction": 0.5})
    study.run(pilot=400)
    first = study.requests()
    study.answer({request.id: TRUTH[request.item_id] for request in first}, annotator="a")
    study.run(pilot=400)
    again = {request.item_id for request in study.requests("b", hold=True)}
    errors = {request.item_id for request in first if TRUTH[request.item_id] != GUESS[request.item_id]}
    assert errors < again
    assert 0.06 < len(again - errors) / len(first) < 0.14
    assert not study.requests("a")


def test_someone_is_asked_again_only_while_nobody_else_is_at_work():
    study = started("always")
    *most, last = study.requests()
    study.answer({request.id: other(GUESS[request.item_id]) for request in most}, annotator="a")
    study.answer({last.id: other(GUESS[last.item_id])}, annotator="b")
    study.run()
    (second,) = study.requests("a")
    assert second.item_id == last.item_id
    study.answer({second.id: other(GUESS[last.item_id])}, annotator="a")
    assert len(study.requests("a")) == len(most)


def test_a_sheet_that_is_stored_again_gives_no_second_opinion():
    study = started("always")
    sheet = {request.id: other(GUESS[request.item_id]) for request in study.requests()}
    study.answer(sheet, annotator="a")
    study.run()
    assert study.answer(sheet, annotator="a").unchanged == len(sheet)
    assert team(study).second_opinions == 0


@pytest.mark.slow
def test_graded_answers_agree_within_the_tolerance_even_by_the_users_own_loss():
    items = [item | {"guess": 50} for item in ITEMS[:300]]
    own = Custom("sentiment", lambda a, b: abs(a - b) / 100, version="1", base=Number("n", 0, 100))
    for schema in (Number("sentiment", 0, 100), own):
        study = started("always", items, schemas=[schema], risk={"tolerance": 0.05})
        item = study.requests(limit=1)[0].item_id
        for person, label in zip("abc", (90, 20, 23), strict=True):
            answer(study, person, item, label)
        assert not is_asked(study, item)
        assert final(study, item) == 20


def test_an_estimate_reads_first_answers_alone():
    firsts = {item["id"]: item["truth"] if n % 5 else "positive" for n, item in enumerate(ITEMS[:200])}
    contracts = [SelectiveRisk("accuracy", schema="sentiment", error=0.3), PPI("share", schema="sentiment")]
    study = started("always", ITEMS[:200], contracts=contracts)
    study.add_labels(firsts, "a", random_sample=True)
    work(study, dict.fromkeys("bc", CAREFUL))
    assert wrong_share(study, TRUTH) == 0
    share = study.status().contracts["share"].metrics["intervals"][0]["estimate"]
    assert share == pytest.approx(list(firsts.values()).count("positive") / 200)


def test_a_budget_that_ends_at_a_disagreement_does_not_end_the_sample_there():
    study = started("always", error=0.15)
    drawn = in_test_phase(study)
    budget = Budgets(human_labels=study.status().human_labels + len(drawn))
    study = make_study(study.engine, error=0.15, humans=study.definition().humans, budgets=budget)
    errors = {drawn[3]: other(GUESS[drawn[3]])}
    assert work(study, {"a": lambda item, rng: errors.get(item, GUESS[item])}).total() == len(drawn)
    (look,) = study.certificate().schemas["sentiment"].looks
    assert look.errors == 1
    assert look.sampled >= len(drawn) - 2


def test_an_audit_that_awaits_its_second_opinion_raises_no_alarm():
    study = started("always", humans={"audit_rate": 0.1})
    work(study, dict.fromkeys("ab", CAREFUL), until=lambda study: result(study).status == "met")
    audits = [request for request in study.requests() if request.purpose == "audit"]
    study.answer({r.id: other(GUESS[r.item_id]) if n % 3 == 0 else TRUTH[r.item_id] for n, r in enumerate(audits)}, "c")
    work(study, dict.fromkeys("ab", CAREFUL))
    assert (result(study).status, result(study).look) == ("met", 1)


@pytest.mark.parametrize("careless", [RANDOM, constant(TRUTH)], ids=["random", "constant"])
def test_a_careless_person_is_named_and_none_of_their_answers_stands_alone(careless):
    study = started(humans={"audit_rate": 0.1})
    work(study, dict.fromkeys("abc", CAREFUL) | {"d": careless}, turn=5, in_batches=False)
    assert doubted(study) == {"d"}
    assert "d differs from the" in str(study.status())
    assert result(study).status == "met"
    assert sum(x.value != TRUTH[x.item_id] for x in study.labels() if x.origin == "human") == 0


def test_excluding_someone_asks_again_spends_a_look_and_can_be_undone(location, tmp_path):
    study = started("off", **location())
    answered = work(study, dict.fromkeys(["kim", "lee"], CAREFUL))
    with pytest.raises(NotFoundError, match="kim, lee"):
        study.exclude_annotator("max")
    assert study.exclude_annotator("Lee") == answered["lee"]
    assert (result(study).status, study.status().schemas["sentiment"].human) == ("stale", answered["kim"])
    study.run()
    assert not study.requests("lee")
    with pytest.raises(ConflictError, match="excluded lee"):
        study.answer({study.requests()[0].id: "positive"}, annotator="lee")
    work(study, {"kim": CAREFUL})
    assert (result(study).status, result(study).look) == ("met", 2)
    assert f"excluded 1 annotator, which set {answered['lee']} answers aside" in str(study.certificate())
    export = study.export(tmp_path / "out")
    assert verify(export).problems == ()
    assert not [path for path in (tmp_path / "out").rglob("*.json") if '"lee"' in path.read_text()]
    assert study.exclude_annotator("lee", undo=True) == answered["lee"]
    assert "excluded 1 annotator for a time" in str(study.certificate())


def test_excluding_someone_whom_no_test_read_spends_nothing():
    study = started("off", humans={"audit_rate": 0.02})
    work(study, {"kim": CAREFUL}, until=lambda study: result(study).status == "met")
    audits = work(study, {"lee": CAREFUL})["lee"]
    study.exclude_annotator("lee")
    study.run()
    assert (result(study).status, result(study).look, len(study.requests())) == ("met", 1, audits)


def test_an_estimate_asks_again_for_what_an_excluded_person_gave():
    study = started(contracts=[PPI("accuracy", schema="sentiment", max_width=0.1)])
    work(study, {"kim": CAREFUL, "lee": CAREFUL})
    study.exclude_annotator("lee")
    assert work(study, {"kim": CAREFUL}).total()
    assert result(study).status == "met"


@pytest.mark.parametrize("correct", ["overrule", "add_labels"])
def test_corrections_to_dev_reach_the_planner(correct):
    study = started("off")
    work(study, {"kim": RANDOM}, until=lambda study: result(study).status == "infeasible")
    getattr(study, correct)({example.item_id: TRUTH[example.item_id] for example in study.examples()})
    study.run()
    assert result(study).status != "infeasible"
    assert work(study, {"kim": CAREFUL}).total() < 500
    assert result(study).status == "met"


def errors_in_test(study):
    return study.certify(retest=True) and study.certificate().schemas["sentiment"].looks[-1].errors


def in_test_phase(study):
    dev = {request.id for request in study.requests()}
    work(study, dict.fromkeys("ab", CAREFUL), until=lambda study: "has been drawn" in result(study).detail)
    return [request.item_id for request in study.requests() if request.id not in dev]


def test_an_overruling_adds_an_error_to_a_test_and_removes_none():
    study = started("off", error=0.15)
    right = [item for item in in_test_phase(study) if TRUTH[item] == GUESS[item]]
    answer(study, "a", right[0], other(TRUTH[right[0]]))
    work(study, {"a": CAREFUL})
    before = errors_in_test(study)
    study.overrule({right[0]: TRUTH[right[0]]})
    assert (errors_in_test(study), final(study, right[0])) == (before, TRUTH[right[0]])
    study.overrule({right[1]: other(TRUTH[right[1]])})
    assert errors_in_test(study) == before + 1


@pytest.mark.parametrize("has_seen", [False, True])
def test_a_dispute_counts_against_the_machine_until_the_owner_settles_it_blind(has_seen):
    study = started("always", schemas=[Choice("sentiment", MANY)], error=0.15)
    item = next(item for item in in_test_phase(study) if TRUTH[item] == GUESS[item])
    for person, label in zip("vwxyz", "cdefg", strict=True):
        answer(study, person, item, label)
    work(study, dict.fromkeys("ab", CAREFUL))
    (dispute,) = study.disputes()
    assert (dispute.item_id, [opinion.value for opinion in dispute.opinions]) == (item, list("cdefg"))
    before = errors_in_test(study)
    if has_seen:
        list(study.labels())
    study.overrule({item: TRUTH[item]})
    assert errors_in_test(study) == before - (not has_seen)
    assert not study.disputes()


def test_gold_items_are_mixed_in_and_name_someone_before_review_has_seen_them(location, tmp_path):
    study = make_study(schemas=[Choice("sentiment", MANY)], humans=Humans(), **location())
    study.add_items(ITEMS)
    gold = {item["id"]: item["truth"] for item in ITEMS[:20]}
    study.add_gold(gold)
    study.run()
    assert not gold.keys() & {request.item_id for request in study.requests()}
    first = study.requests("d", limit=16)
    assert sum(request.item_id in gold for request in first) == 5
    study.answer({request.id: "c" for request in first}, annotator="d")
    study.run()
    assert doubted(study) == {"d"}
    work(study, dict.fromkeys("ab", CAREFUL))
    a, _, d = team(study).people
    assert (a.gold >= 5, a.gold_wrong, d.gold, d.gold_wrong) == (True, 0, 5, 5)
    assert all(final(study, request.item_id) == TRUTH[request.item_id] for request in first[:4])
    assert verify(study.export(tmp_path / "out")).problems == ()


@pytest.mark.slow
def test_the_status_says_when_people_are_the_limit_and_what_they_confuse():
    rng = random.Random(0)
    items = [item | {"guess": "c", "truth": "c"} if rng.random() < 0.4 else item for item in ITEMS[:600]]
    truth = {item["id"]: item["truth"] for item in items}
    study = started(items=items, schemas=[Choice("sentiment", MANY)], error=0.05)
    work(study, dict.fromkeys("abc", lambda item, rng: rng.choice("cd") if truth[item] == "c" else truth[item]))
    assert "People, and not the machine alone, are the limit" in " ".join(result(study).notes)
    assert "People most often confuse c with d" in str(study.status())
    assert "Improve humans.instructions" in result(study).next_step


@pytest.mark.slow
def test_a_poor_machine_is_not_blamed_on_careful_people():
    items = make_items(400, doubt=0.9, power=1)
    study = started("always", items, error=0.02)
    work(study, dict.fromkeys("ab", careful({item["id"]: item["truth"] for item in items})))
    assert "limit" not in str(study.status())


@pytest.mark.parametrize(
    "forgery", ["changed", *(pytest.param(how, marks=pytest.mark.slow) for how in ("unasked", "switched off"))]
)
def test_verify_rechecks_the_reviews(tmp_path, forgery):
    study = started("always", error=0.08)
    work(study, dict.fromkeys("abc", SLOPPY))
    study.export(tmp_path)
    path = next((tmp_path / "evidence").glob("facts*"))
    data = orjson.loads(path.read_bytes())
    facts = data["schemas"]["sentiment"]
    reviews = [each for each in facts["answers"] if each["role"] == "review"]
    if forgery == "changed":
        for review in reviews:
            review["value"] = other(review["value"])
    elif forgery == "unasked":
        facts["answers"].append(reviews[0] | {"request": 10**6, "tick": data["tick"]})
    else:
        next(entry for entry in facts["journal"] if entry["kind"] == "review")["body"]["scope"] = "none"
    path.write_bytes(orjson.dumps(data))
    assert {problem.cause for problem in verify(tmp_path).problems} - {"file"}


def test_a_skip_does_not_wait_for_someone_who_has_left():
    study = started()
    first, second = study.requests(limit=2)
    study.answer({first.id: TRUTH[first.item_id]}, annotator="gone")
    study.skip(second.id, annotator="kim")
    work(study, {"kim": CAREFUL})
    assert (result(study).status, study.status().open_requests) == ("met", 0)
    assert study.requests("gone") == [second]


@pytest.mark.parametrize("ending", ["certify", "a day"])
@pytest.mark.slow
def test_many_skips_wait_for_the_others_but_not_for_good(monkeypatch, ending):
    study = started()
    study.add_annotator("lee")
    skipped = [request.id for request in study.requests(limit=10)]
    study.skip(skipped, annotator="kim")
    work(study, {"kim": CAREFUL})
    assert "10 skipped requests wait for someone" in str(study.status())
    if ending == "certify":
        study.certify()
    else:
        now = time.time()
        monkeypatch.setattr(time, "time", lambda: now + 25 * 3600)
    work(study, {"kim": CAREFUL})
    assert result(study).status == "met"


@pytest.mark.slow
def test_the_commands_list_settle_exclude_and_add_gold(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with started("always", ITEMS[:300], location="s.db", schemas=[Choice("sentiment", MANY)]) as study:
        item = study.requests(limit=1)[0].item_id
        for person, label in zip("vwxyz", "cdefg", strict=True):
            answer(study, person, item, label)

    def run(*words):
        assert main([*words, "s.db"]) == 0
        return capsys.readouterr().out

    assert "No two people agree on 1 item" in run("status")
    assert "  z: g" in run("disputes")
    run("overrule", item, "positive")
    assert "no disputes" in run("disputes")
    assert "Set aside 1 answer by v" in run("exclude-annotator", "v")
    assert orjson.loads(run("team", "--json"))["sentiment"]["people"][0]["excluded"]
    assert "Brought back 1 answer" in run("exclude-annotator", "v", "--undo")
    (tmp_path / "gold.csv").write_text("id,label\ni1,positive\ni2,negative\n")
    assert "Stored 2 gold items" in run("add-gold", "gold.csv")


def test_a_study_from_before_there_was_review_asks_for_none_unless_told_to():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(policy, "_follow_definition", lambda state, is_new: None)  # as 0.1.0 began a study
        study = started(error=0.2)
    answers = work(study, dict.fromkeys("ab", SLOPPY)).total()
    assert answers == study.status().schemas["sentiment"].human


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["stepwise", "recall", "monitor"])
def test_every_gating_kind_is_reviewed(kind, tmp_path):
    terms = {
        "stepwise": {"risk": {"procedure": "stepwise"}},
        "recall": {"contracts": [Recall("accuracy", schema="sentiment", label="positive", at_least=0.9)]},
        "monitor": {"risk": {"late_items": "monitor"}},
    }[kind]
    study, truth = started(**terms), dict(TRUTH)
    people = dict.fromkeys("abc", slipping(truth, LABELS, 0.24))
    work(study, people)
    for day in range(3 * (kind == "monitor")):
        late = make_items(500, seed=day + 1, doubt=0.2, prefix=f"day{day}-")
        truth |= {item["id"]: item["truth"] for item in late}
        study.add_items(late)
        work(study, people, seed=day)
    assert result(study).status == "met"
    assert "second opinion" in result(study).claim
    assert study.status().schemas["sentiment"].human < len(truth) * (0.8 if kind == "recall" else 0.5)
    assert verify(study.export(tmp_path)).problems == ()
