from contextlib import suppress

from labelproof.reports.rows import label_pages
from tests.studies import answer_all, make_items, make_study


def test_a_snapshot_holds_what_the_separate_calls_give(location):
    items, study = make_items(400), make_study(**location())
    study.add_items(items)
    answer_all(study, items, ["calibration"])
    study.remove_items("i7")
    assert not study.engine.snapshot(reveal=False).labels
    snapshot = study.engine.snapshot()
    paged = [label for page in label_pages(study.engine, snapshot) for label in page.labels_of()]
    assert paged == list(study.engine.labels().labels_of())
    assert (snapshot.status, snapshot.evidence) == (study.status(), study.engine.evidence())


def test_labels_that_reach_nobody_do_not_reveal_the_test_sample():
    study = make_study()
    study.add_items(make_items(100))
    study.run()
    with suppress(KeyboardInterrupt), study.engine.revealing_on_success() as engine:
        engine.snapshot()
        raise KeyboardInterrupt
    assert not study.engine.evidence(reveal=False).schemas["sentiment"].revealed
    with study.engine.revealing_on_success() as engine:
        tick = engine.snapshot().status.tick
    assert study.engine.evidence(reveal=False).schemas["sentiment"].revealed == tick
