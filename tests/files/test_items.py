import io
import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from labelproof.core.errors import EmptyItemsWarning, InputError
from labelproof.core.media import Media
from labelproof.files.items import read_items
from tests.studies import make_study


def read(data, fields=None, media=None, **options):
    batches = read_items(data, fields=fields or {"text": "text"}, media=media or Media("."), **options)
    return {id: json.loads(row) for batch in batches for id, row in zip(batch.ids, batch.rows, strict=True)}


def test_ids_stay_text_whatever_holds_them(tmp_path):
    (tmp_path / "a.csv").write_text("id,text\n007,NA\nNA,yes\n7,\n")
    assert {id: row["text"] for id, row in read(tmp_path / "a.csv").items()} == {"007": "NA", "NA": "yes", "7": ""}
    assert list(read([{"id": 1}, {"id": 2.0}, {"id": np.int64(3)}, {"id": 10**30}])) == ["1", "2", "3", str(10**30)]


def test_a_data_frame_gives_plain_values_and_its_named_index():
    frame = pd.DataFrame({"ID": [1, 2], "Text": ["a", None], "n": [np.nan, 2], "m": pd.array([1, pd.NA], "Int64")})
    frame["day"] = pd.to_datetime(["2024-05-01", None])
    assert read(frame.set_index("ID")) == {
        "1": {"id": "1", "text": "a", "n": None, "m": 1, "day": "2024-05-01"},
        "2": {"id": "2", "text": "", "n": 2.0, "m": None, "day": None},
    }


def test_ids_from_content_ignore_order_and_other_columns():
    rows = [{"text": "a", "guess": 1}, {"text": "b", "guess": 2}, {"text": "a", "guess": 3}]
    assert len(read(rows)) == 3
    assert read(rows).keys() == read([{"text": row["text"]} for row in reversed(rows)]).keys()
    assert read([{"a": 1, "b": 2}]).keys() == read([{"b": 2, "a": 1}]).keys() != read([{"a": 1, "b": 3}]).keys()


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([{"id": "a"}, {"id": "b"}, {"id": "a "}], {}, "row 3: duplicate id 'a', first used in the data, row 1"),
        ([{"id": "a"}, {"id": None}], {}, "row 2: the 'id' cell must hold an id"),
        ([{"id": "a"}, {"text": "b"}], {}, "row 2: the item has no column 'id'"),
        ([{"text": "b"}, {"id": "a", "text": "c"}], {}, "row 2: the item has an id, but"),
        ([{"id": 1e17}], {}, "too large to keep its digits"),
        ([{"keys": "a"}], {"id": "key"}, r"no column 'key' \(did you mean 'keys'\?\)"),
        ([{"text": "a"}], {"fields": {"body": "text"}}, "no column 'body'; its columns are: text"),
        ([{"text": "a"}, {"txt": "b"}], {}, "row 2: the item has no column 'text'"),
        ([{"text": "a", "when": object()}], {}, "row 1: column 'when': a value of type object"),
        ([{"id": "1", "text": "a"}, {"id": "Total", "text": ""}], {}, "row 2: .* row of totals"),
        (["just text"], {}, "row 1 must be an object"),
        ({"text": ["a"]}, {}, "a list of dicts, not a dict"),
        ("missing.csv", {}, "cannot read missing.csv"),
        ("a.csv", {"sep": ";"}, "unknown option 'sep'"),
    ],
)
def test_a_bad_item_is_refused_with_its_row(rows, options, message):
    with pytest.raises(InputError, match=message):
        read(rows, **options)


def test_an_empty_file_is_not_taken_for_an_empty_study(tmp_path):
    (tmp_path / "a.csv").write_text("id,text\n")
    with pytest.raises(InputError, match="holds no items"):
        read(tmp_path / "a.csv")


def test_the_callers_rows_are_left_as_they_were():
    rows = [{"id": 1, "text": None}]
    read(rows)
    assert rows == [{"id": 1, "text": None}]


def test_a_trace_is_the_same_from_a_cell_as_from_json():
    steps = [{"role": "user", "content": "hi"}]
    assert read([{"steps": json.dumps(steps)}], {"steps": "trace"}) == read([{"steps": steps}], {"steps": "trace"})


def test_an_image_may_be_a_path_bytes_or_a_picture(tmp_path):
    picture = Image.new("RGB", (2, 2), "red")
    picture.save(content := io.BytesIO(), "PNG")
    (tmp_path / "a.png").write_bytes(content.getvalue())
    media = Media(tmp_path, kept=tmp_path / "cache")
    forms = ["a.png", tmp_path / "a.png", content.getvalue(), {"bytes": content.getvalue()}, picture]
    items = read([{"id": n, "photo": form} for n, form in enumerate(forms)], {"photo": "image"}, media)
    assert [media.image(row["photo"]).getpixel((0, 0)) for row in items.values()] == [(255, 0, 0)] * 5
    with pytest.raises(InputError, match=r"row 1: file 'b\.png'"):
        read([{"photo": "b.png"}], {"photo": "image"}, media)


def test_a_mistake_after_the_first_batch_stores_nothing():
    study = make_study()
    with pytest.raises(InputError, match="row 10051: duplicate id '0'"):
        study.add_items({"id": n % 10_050, "text": "a"} for n in range(10_100))
    assert study.status().items == 0


def test_the_warning_about_empty_items_does_not_suggest_showing_their_ids():
    study = make_study()
    with pytest.warns(EmptyItemsWarning, match='fields={"Review": "text"}'):
        study.add_items([{"id": "0b9f6c1e-52aa-4d0e", "Review": "Good"}])
