"""Files that could replace one another's items, images or labels."""

import io
import shutil
from pathlib import Path

import pytest
from PIL import Image

from labelproof import Cascade, Choice, EmptyItemsWarning, Study
from labelproof.sources import Function
from tests.studies import make_items, make_study

SCHEMA = "schemas: [{kind: choice, name: colour, labels: [red, blue]}]\n"


def png(colour):
    Image.new("RGB", (2, 2), colour).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def colour_folders(header="id,photo"):
    for colour in ("red", "blue"):
        Path(colour).mkdir()
        Path(colour, "1.png").write_bytes(png(colour))
        Path(colour, "items.csv").write_text(f"{header}\n{f'{colour},' * ('id' in header)}1.png\n")


def photo_study(seen):
    def look(item, media):
        seen[item.id] = "red" if media.image(item["photo"]).getpixel((0, 0))[0] else "blue"
        return seen[item.id]

    cascade = Cascade(Function("eye", look, version="1"))
    return Study("s.db", schemas=[Choice("colour", ["red", "blue"])], fields={"photo": "image"}, cascade=cascade)


def test_listed_files_may_not_share_an_id_even_if_one_is_unchanged(cli):
    Path("a.csv").write_text("id,text\n1,one\n")
    Path("b.csv").write_text("id,text\n2,two\n")
    Path("study.yaml").write_text(f"items: [a.csv, b.csv]\n{SCHEMA}")
    cli("run")
    Path("b.csv").write_text("id,text\n2,two\n1,three\n")
    assert "b.csv, row 3: duplicate id '1', first used in" in cli("run", status=2).err


@pytest.mark.parametrize("header", ["id,photo", "photo"])
def test_each_listed_file_names_the_images_beside_it(cli, header):
    colour_folders(header)
    Path("study.yaml").write_text(f"items: [red/items.csv, blue/items.csv]\nfields: {{photo: image}}\n{SCHEMA}")
    cli("run")
    with Study.from_file("study.yaml") as study:
        paths = [row.split('"')[-2] for row in study.engine.items().rows]
        assert [study.media.read(path) for path in paths] == [png("red"), png("blue")]


def test_a_later_script_finds_the_images_of_an_earlier_ones_file(cli):
    colour_folders()
    for colour in ("red", "blue"):
        with photo_study({}) as study:
            study.add_items(f"{colour}/items.csv")
    with photo_study(seen := {}) as study:
        study.run()
    assert seen == {"red": "red", "blue": "blue"}


def test_a_backup_of_an_open_study_has_the_images_that_were_given_as_bytes(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with photo_study({}) as study:
        study.add_items([{"id": "red", "photo": png("red")}])
        cli("backup safe/s.db s.db")
        assert "replaces nothing" in cli("backup safe/s.db s.db", status=2).err
    shutil.rmtree("s.db.media")
    assert not Path("cache").exists()
    monkeypatch.chdir("safe")
    with photo_study(seen := {}) as study:
        study.run()
    assert seen == {"red": "red"}


def test_items_that_people_would_see_nothing_of_are_remarked():
    with pytest.warns(EmptyItemsWarning, match='fields={"review": "text"}'):
        Study(":memory:", schemas=[Choice("a", ["x", "y"])]).add_items([{"id": 1, "review": "Rather good."}])


@pytest.fixture
def stored(cli):
    with make_study("s.db") as study:
        study.add_items(make_items(300))
        study.run()
        yield study


def first_label(study):
    return next(study.labels()).value


@pytest.mark.parametrize(("column", "option"), [("WorkerId", ""), ("who", "--annotator-column who")])
def test_several_peoples_rows_for_an_item_are_votes(cli, stored, column, option):
    Path("batch.csv").write_text(f"{column},id,label\nA,i0,positive\nB,i0,positive\nC,i0,negative\n")
    assert cli(f"import-labels batch.csv s.db {option} --json")["new"] == 3
    assert first_label(stored) == "positive"
    assert cli(f"import-labels batch.csv s.db {option} --json")["unchanged"] == 3


def test_rows_that_differ_and_name_nobody_are_refused(cli, stored):
    Path("batch.csv").write_text("id,label\ni0,positive\ni0,negative\n")
    assert "row 3: item 'i0' has another label" in cli("import-labels batch.csv s.db", status=2).err
    assert first_label(stored) is None


@pytest.mark.parametrize(("command", "key"), [("answer", "request_id"), ("import-labels", "id")])
def test_a_second_unnamed_sheet_corrects_nothing_unless_told_to(cli, stored, command, key):
    request = stored.requests(limit=1)[0]

    def store(file, label, *options, status=0):
        Path(file).write_text(f"{key},label\n{request.id if command == 'answer' else request.item_id},{label}\n")
        cli(f"{command} {file} s.db", *options, status=status)
        return next(label.value for label in stored.labels() if label.item_id == request.item_id)

    assert store("kim.csv", "positive") == "positive"
    assert store("lee.csv", "negative", status=2) == "positive"
    assert store("kim.csv", "negative") == "negative"
    assert store("copy.csv", "positive", "--annotator", "anonymous") == "positive"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (("ref,text\n7,one\n", "id"), ("ref,text\n7,one\n", "ref")),
        (("ref,text\n7,one\n", "ref"), ("ref,text\n7,one\n", "id")),
        (("text\none\n", "id"), ("ID,text\n7,one\n", "id")),
        (("ID,ref,text\n1,7,one\n", "id"), ("ID,ref,text\n1,7,one\n", "ref")),
    ],
)
def test_ids_from_another_place_do_not_add_each_item_twice(cli, before, after):
    list_items(*before)
    cli("run")
    list_items(*after)
    assert "added a second time" in cli("run", status=2).err
    list_items(*before)
    assert cli("run --json")["status"]["items"] == 1


@pytest.mark.parametrize("content", ["ref,text\n7,one\n8,two\n", "id,ref,text\n7,7,one\n8,8,two\n"])
def test_the_same_ids_may_move_to_another_column(cli, content):
    list_items("id,text\n7,one\n", "id")
    cli("run")
    list_items(content, "ref")
    assert cli("run --json")["status"]["items"] == 2


def list_items(content, id):
    Path("a.csv").write_text(content)
    Path("study.yaml").write_text(f"items: {{path: a.csv, id: {id}}}\n{SCHEMA}")
