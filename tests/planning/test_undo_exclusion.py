"""An exclusion that is undone before the next run costs no label and no look."""

from labelproof import verify
from tests.contracts.test_retrieval import FOUND, finished
from tests.daily import Daily
from tests.rare import rare_items
from tests.studies import answer_all, make_items, make_study

ITEMS = make_items()


def met_study(**where):
    study = make_study(**where)
    study.add_items(ITEMS)
    answer_all(study, ITEMS)
    return study


def outcome(study):
    results = [(result.status, result.claim, result.look) for result in study.status().contracts.values()]
    return results, list(study.labels()), study.requests()


def exclude_and_undo(study, folder):
    before = outcome(study)
    study.exclude_annotator("kim")
    status = study.status()
    assert "met" not in {result.status for result in status.contracts.values()}
    assert not any(schema.accepted + schema.human for schema in status.schemas.values())
    assert not study.check()
    study.exclude_annotator("kim", undo=True)
    study.run()
    assert outcome(study) == before
    assert verify(study.export(folder)).problems == ()


def test_a_test_stands_again(location, tmp_path):
    exclude_and_undo(met_study(**location()), tmp_path)


def test_recall_stands_again(tmp_path):
    exclude_and_undo(finished([FOUND], rare_items(2000, share=0.15)), tmp_path)


def test_a_stream_stands_again(tmp_path):
    exclude_and_undo(Daily(first=600).days(2, size=600).study, tmp_path)


def test_a_run_between_spends_the_look():
    study = met_study()
    study.exclude_annotator("kim")
    study.run()
    assert "People's labels" in study.status().contracts["accuracy"].detail
    study.exclude_annotator("kim", undo=True)
    answer_all(study, ITEMS)
    assert study.status().contracts["accuracy"].look > 1


def test_a_new_label_for_a_tested_item_spends_the_look():
    study = met_study()
    dev = {example.item_id for example in study.examples()}
    tested = next(x for x in study.labels() if x.origin == "human" and x.item_id not in dev)
    study.exclude_annotator("kim")
    study.add_labels({tested.item_id: tested.value}, annotator="lee")
    study.exclude_annotator("kim", undo=True)
    assert study.status().contracts["accuracy"].status == "stale"
