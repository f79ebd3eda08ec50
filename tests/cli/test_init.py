from pathlib import Path

import pytest

from labelproof.files.study_file import read_study_file


def init(cli, content, options="", name="a.csv", encoding="utf-8"):
    Path(name).write_text(content, encoding)
    cli(f"init {name} --no-learner {options}")
    return read_study_file("study.yaml")


def sources(file):
    return [(source.name, source.label, source.confidence) for source in file.cascade.sources]


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("guess,score,truth", [("guess", "guess", "score")]),
        ("Prediction,Confidence,label", [("Prediction", "Prediction", "Confidence")]),
        ("gpt.label,gpt.confidence,gold", [("gpt", "gpt.label", "gpt.confidence")]),
        ("predicted_label,prob,true_label", [("predicted", "predicted_label", "prob")]),
        ("pred_topic,pred_topic_score,human_label", [("pred_topic", "pred_topic", "pred_topic_score")]),
        ("label,score,actual", [("label", "label", "score")]),
    ],
)
def test_a_models_columns_are_found_and_the_truth_is_left_alone(cli, header, expected):
    file = init(
        cli, f"id,Review,{header}\n1,so very good,yes,0.9,yes\n2,not at all,007,0.8,no\n3,a,yes,1,no\n4,b,YES,1,no\n"
    )
    assert sources(file) == expected
    assert (file.fields, file.schemas[0].classes) == ({"Review": "text"}, ("007", "no", "yes"))
    assert cli("run --json", status=None)["status"]["items"] == 4


@pytest.mark.parametrize("odd", ["n/a", "#DIV/0!", "85"])
def test_an_odd_cell_is_named_and_does_not_lose_the_confidences(cli, odd):
    rows = "".join(f"r{n},fine,{'ab'[n % 2]},0.9\n" for n in range(9))
    assert sources(init(cli, f"id,text,guess,score\n{rows}last,fine,a,{odd}\n")) == [("guess", "guess", "score")]
    assert "item 'last'" in cli("run", status=2).err


def test_a_column_of_labels_alone_is_never_made_a_source(cli):
    Path("a.csv").write_text("text,label,score\nfine,a,5\npoor,b,1\n")
    said = cli("init a.csv", status=2).err
    assert "--label COLUMN" in said
    assert "--model NAME" in said
    cli("init a.csv --model small --base-url http://localhost:1/v1")
    file = read_study_file("study.yaml")
    assert ([source.kind for source in file.cascade.sources], file.schemas[0].classes) == (
        ["llm", "learner"],
        ("a", "b"),
    )


def kinds_of_sources(cli, content, options=""):
    Path("study.yaml").unlink(missing_ok=True)
    Path("a.csv").write_text(content)
    said = cli(f"init a.csv {options}").out
    return [source.kind for source in read_study_file("study.yaml").cascade.sources], said


def test_a_learner_stands_alone_or_behind_a_model_where_there_is_text(cli, monkeypatch):
    with_model = "text,guess\nfine,a\npoor,b\n"
    assert kinds_of_sources(cli, "text\nfine\npoor\n", "--labels a,b,c")[0] == ["learner"]
    assert kinds_of_sources(cli, with_model)[0] == ["recorded", "learner"]
    assert kinds_of_sources(cli, "id,guess\n1,a\n2,b\n")[0] == ["recorded"]
    monkeypatch.setattr("labelproof.files.starter.draft.find_spec", lambda name: None)
    kinds, said = kinds_of_sources(cli, with_model)
    assert kinds == ["recorded"] and "labelproof[learn]" in said


def test_models_are_ordered_by_cost_unless_they_are_named(cli):
    content = "big.label,big.cost,small.label,small.cost,truth\na,2,invalid,1,a\nb,2,b,1,b\n"
    file = init(cli, content)
    assert [(s.name, s.abstain) for s in file.cascade.sources] == [("small", ("invalid",)), ("big", ())]
    Path("study.yaml").unlink()
    assert sources(init(cli, content, "--source big")) == [("big", "big.label", None)]


def test_options_map_the_columns_and_are_kept_for_the_run(cli):
    content = "Nr;Satz;Urteil;Güte\n1;schön;ja, klar;0,9\n2;öde;nein;0,8\n"
    options = "--id nr --text satz --label urteil --confidence güte --schema ton --budget 1 --encoding cp1252"
    file = init(cli, content, options, encoding="cp1252")
    assert file.schemas[0].classes == ("ja, klar", "nein")
    assert cli("run --json", status=None)["status"]["schemas"]["ton"]["reached"] == {"urteil": 2}


def test_paths_hold_from_the_study_files_folder(cli, tmp_path):
    Path("a.csv").write_text("text,guess\nfine,a\npoor,b\n")
    assert cli("init a.csv --no-learner --out studies/one.yaml").out.endswith("labelproof run studies/one.yaml\n")
    assert "2 items" in cli("run studies/one.yaml", status=None).out
    assert (tmp_path / "studies/one.db").exists()


def test_it_overwrites_nothing_and_leaves_no_broken_file(cli):
    Path("a.csv").write_text("text,guess\nfine,a\npoor,b\n")
    assert "study.yaml" in cli("init a.csv --labels a,b,A", status=2).err
    assert not Path("study.yaml").exists()
    Path("study.yaml").write_text("mine")
    assert "exists already" in cli("init a.csv", status=2).err
    assert Path("study.yaml").read_text() == "mine"


def test_a_rare_class_gets_a_proposal_that_can_be_turned_on(cli):
    rows = "".join(f"{n},text {n},{'toxic' if n % 40 == 0 else 'fine'},0.9\n" for n in range(200))
    assert [each.kind for each in init(cli, f"id,text,guess,score\n{rows}").contracts] == ["selective_risk"]
    Path("study.yaml").write_text(Path("study.yaml").read_text().replace("\n#  ", "\n  "))
    proposed = read_study_file("study.yaml").contracts[1:]
    assert [(each.kind, each.label) for each in proposed] == [("recall", "toxic"), ("precision", "toxic")]


SCREENED = "id,text,guess,score\n1,on mice,keep,0.9\n2,on cars,drop,0.8\n"


@pytest.mark.parametrize(("options", "over"), [("", "accepted"), ("--over dataset", "dataset")])
def test_over_says_which_labels_the_error_is_a_share_of(cli, options, over):
    [contract] = init(cli, SCREENED, options).contracts
    assert contract.over == over


def test_find_writes_a_recall_contract_alone(cli):
    [contract] = init(cli, SCREENED, "--find Keep").contracts
    assert (contract.kind, contract.label, contract.at_least) == ("recall", "keep", 0.9)


@pytest.mark.parametrize(
    ("options", "cause"), [("--find kep", "the study has: drop, keep"), ("--find keep --error 1%", "takes the place")]
)
def test_a_find_that_cannot_be_meant_writes_nothing(cli, options, cause):
    Path("a.csv").write_text(SCREENED)
    assert cause in cli(f"init a.csv {options}", status=2).err
    assert not Path("study.yaml").exists()


@pytest.mark.parametrize("command", ["import-labels", "add-gold"])
def test_known_labels_can_be_stored_before_the_first_run(cli, command):
    init(cli, SCREENED)
    Path("known.csv").write_text("id,label\n1,drop\n")
    cli(f"{command} known.csv")
    status = cli("run --json", status=None)["status"]
    assert (status["items"], status["schemas"]["label"]["human"]) == (2, 1)


@pytest.mark.parametrize("column", ["Ticket No", "Order number", "Fall-Nr."])
def test_a_first_column_of_serial_numbers_gives_the_ids(cli, column):
    Path("tickets.csv").write_text(f"{column};Text\n7;one\n8;two\n")
    assert f"Ids: the column {column}" in cli("init tickets.csv --labels a,b").out
