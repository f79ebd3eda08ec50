"""People's labels outlive changes to files and schemas, or the study says what it sets aside."""

import pytest

from labelproof import Choice, ConflictError, InputError, MultiChoice, SetAsideWarning, Spans, Study
from tests.studies import answer_all, make_items, make_study

ITEMS = [item | {"id": f"{n:04}", "text": f"review\nnumber {n}"} for n, item in enumerate(make_items(400))]


def human(study):
    return {label.item_id: label.value for label in study.labels() if label.origin == "human"}


def with_text(change, items=ITEMS):
    return [item | {"text": change(item["text"])} for item in items]


@pytest.fixture
def study(location):
    with make_study(**location()) as study:
        study.add_items(ITEMS)
        answer_all(study, ITEMS)
        yield study


def test_other_line_ends_are_no_edit(study):
    before = study.status()
    assert study.add_items(with_text(lambda text: text.replace("\n", "\r\n"))).unchanged == 400
    assert study.status() == before


@pytest.mark.parametrize("ends", [("\n", "\r\n"), ("\r\n", "\n")])
def test_other_line_ends_make_no_new_items_where_ids_come_from_the_text(ends):
    study = Study(":memory:", schemas=[Choice("a", ["x", "y"])])
    for end in ends:
        added = study.add_items([{"text": f"a{end}b"}, {"text": f"a{end}b"}, {"text": "c"}])
    assert (added.unchanged, study.status().items) == (3, 3)


def test_text_keeps_the_line_ends_that_its_spans_count():
    study = Study(":memory:", schemas=[Spans("names", ["person"])])
    study.add_items([{"id": "1", "text": "a\nKim", "note": 1}])
    assert study.add_items([{"id": "1", "text": "a\r\nKim", "note": 2}]).updated == 1
    assert study.engine.items().rows == ['{"id":"1","text":"a\\nKim","note":2}']


def test_many_edits_need_the_users_word_and_labels_return_with_the_content(study):
    before, status = human(study), study.status()
    with pytest.raises(ConflictError, match=f"{len(before)} labels because the content of 400 items changed"):
        study.add_items(with_text(str.upper))
    assert study.status().contracts == status.contracts
    with pytest.warns(SetAsideWarning, match=f"{len(before)} labels"):
        study.add_items(with_text(str.upper), set_aside=True)
    assert not human(study)
    assert study.add_items(ITEMS).restored == len(before)
    assert human(study) == before
    answer_all(study, ITEMS)
    assert study.status().schemas["sentiment"].pending == 0


def test_a_few_edits_go_ahead_and_are_reported(study):
    some = [item for item in ITEMS if item["id"] in list(human(study))[:3]]
    with pytest.warns(SetAsideWarning, match="3 labels"):
        assert study.add_items(with_text(str.upper, some)).set_aside[0].labels == 3


def test_ids_that_lost_their_zeros_are_noticed(study):
    with pytest.raises(ConflictError, match=f"{len(human(study))} labels because ids .* lost their leading zeros"):
        study.add_items([item | {"id": int(item["id"])} for item in ITEMS])
    assert study.add_items([{**item, "id": int(item["id"]), "text": "another"} for item in ITEMS]).new == 400


def labelled(schema, values, **location):
    study = Study(**location, schemas=[schema])
    study.add_items([{"id": str(n), "text": "some text"} for n in range(len(values))])
    study.add_labels({str(n): value for n, value in enumerate(values)})
    return study


def test_labels_are_renamed_and_merged_with_their_answers(location):
    labelled(Choice("tone", ["calm", "cross", "livid"]), ["calm", "cross", "livid"] * 15, **location())
    merged = Study(**location(), schemas=[Choice("tone", ["calm", "angry"])])
    with pytest.raises(ConflictError, match=r"30 labels because .* no longer allows \"cross\", \"livid\".*--rename"):
        merged.run(update=True)
    with pytest.raises(InputError, match="first take 'calm' out"):
        merged.run(update=True, rename={"calm": "angry"})
    merged.run(update=True, rename={"cross": "angry", "livid": "angry"})
    assert list(human(merged).values()) == ["calm", "angry", "angry"] * 15
    again = Study(**location(), schemas=[Choice("tone", ["calm", "mad"])])
    again.run(update=True, rename={"angry": "mad"})
    assert list(human(again).values()) == ["calm", "mad", "mad"] * 15


@pytest.mark.parametrize(
    ("family", "old", "new"),
    [
        (MultiChoice, ["a", "b"], ["b", "c"]),
        (Spans, [{"label": "a", "start": 0, "end": 2}], [{"label": "c", "start": 0, "end": 2}]),
    ],
)
def test_labels_that_were_set_aside_return_on_a_later_rename(tmp_path, family, old, new):
    labelled(family("s", ["a", "b"]), [old], location=tmp_path / "s.db")
    study = Study(tmp_path / "s.db", schemas=[family("s", ["b", "c"])])
    with pytest.warns(SetAsideWarning, match="1 label because"):
        study.run()
    study.run(rename={"a": "c"})
    assert human(study) == {"0": new}


def test_a_renamed_schema_stops_the_run(location):
    labelled(Choice("tone", ["a", "b"]), ["a"] * 25, **location())
    with pytest.raises(ConflictError, match="25 labels because the study no longer has a schema 'tone'"):
        Study(**location(), schemas=[Choice("mood", ["a", "b"])]).run(update=True)


@pytest.mark.parametrize("first_has_ids", [True, False])
def test_items_are_not_doubled_when_a_column_of_ids_comes_or_goes(first_has_ids):
    bare = [{name: value for name, value in item.items() if name != "id"} for item in ITEMS]
    first, again = (ITEMS, bare) if first_has_ids else (bare, ITEMS)
    study = make_study()
    study.add_items(first[:300])
    with pytest.raises(ConflictError, match="added a second time"):
        study.add_items(again)
    assert study.status().items == 300
    assert study.add_items(again[300:]).new == 100
