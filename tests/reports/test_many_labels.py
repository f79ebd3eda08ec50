"""Studies with more distinct labels than are kept as objects."""

import json
import random

import numpy as np
import pytest

from labelproof import Cascade, Json, Number, SelectiveRisk, Study, verify
from labelproof.core.packed import PIECE, PackedValues
from labelproof.planning.value_table import ValueTable
from labelproof.reports.facts_file import read_facts
from labelproof.sources import Recorded

ITEMS = 2 * PIECE + 500


def record_of(number):
    return {"total": number, "payee": f"Zoë\n{number}"}


def study_at(location, token=None):
    return Study(
        location,
        token=token,
        schemas=[Json("invoice"), Json("receipt")],
        cascade=Cascade(Recorded("model", "{schema}", "score")),
        contracts=[SelectiveRisk(name, schema=name, error=0.1) for name in ("invoice", "receipt")],
        seed=1,
    )


def rows(numbers):
    return [
        {"id": n, "text": f"page {n}", "invoice": record_of(n), "receipt": record_of(-n), "score": 0.9} for n in numbers
    ]


def true_label(request):
    return record_of(int(request.item_id) * (1 if request.schema == "invoice" else -1))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = study_at(tmp_path_factory.mktemp("study") / "study.db")
    study.add_items(rows(range(ITEMS)))
    study.run()
    while requests := study.requests():
        study.answer({request.id: true_label(request) for request in requests})
        study.run()
    return study


def test_packed_values_read_back_however_they_were_added():
    rng, due, values = random.Random(0), [], PackedValues()
    for _ in range(12):
        more = [rng.choice([record_of(n), [n, None], f"a\r{n}\u2028", n / 7]) for n in range(rng.randrange(700))]
        before, values = values, values.extended(more)
        assert list(before) == due
        due = due + more
        assert list(values) == [values[index] for index in range(len(values))] == due
    assert len(values.pieces) > 1


def test_equal_values_get_one_code_whatever_the_order_of_their_keys():
    records = [record_of(number) for number in range(ITEMS)]
    table, codes = ValueTable(PackedValues()).coded(records, np.arange(ITEMS))
    assert codes.tolist() == list(range(ITEMS))
    again = [dict(reversed(records[-1].items())), None, "new", records[3], "new"]
    longer, codes = table.coded(again, np.arange(5))
    assert codes.tolist() == [ITEMS - 1, -1, ITEMS, 3, ITEMS]
    assert (len(table.values), len(longer.values)) == (ITEMS, ITEMS + 1)


def test_every_item_is_exported_with_its_own_label(study, tmp_path):
    assert "evidence/values.jsonl" in study.export(tmp_path).files
    lines = [json.loads(line) for line in (tmp_path / "labels.jsonl").read_bytes().splitlines()]
    assert [(line["invoice"], line["receipt"]) for line in lines] == [
        (record_of(n), record_of(-n)) for n in range(ITEMS)
    ]
    assert {line["invoice_origin"] for line in lines} == {"human", "machine"}
    assert verify(tmp_path)


def test_a_server_sends_the_same_values(hosted):
    remote = study_at(**hosted.study())
    remote.add_items(rows(range(ITEMS)))
    remote.run()
    values = remote.engine.evidence(reveal=False).schemas["invoice"].values
    assert values.pieces and list(values) == [record_of(n) for n in range(ITEMS)]


@pytest.mark.parametrize("change", ["edit", "cut", "delete"])
def test_a_changed_file_of_values_fails(study, tmp_path, change):
    path = study.export(tmp_path).folder / "evidence/values.jsonl"
    content = path.read_bytes()
    path.unlink()
    if change != "delete":
        path.write_bytes(content.replace(b'"total":2', b'"total":3') if change == "edit" else content[:-100])
    assert ("label" if change == "edit" else "file") in {problem.cause for problem in verify(tmp_path).problems}


def test_line_endings_of_a_checkout_change_nothing(study, tmp_path):
    path = study.export(tmp_path).folder / "evidence/values.jsonl"
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert verify(tmp_path)


def test_a_return_that_the_fingerprint_ignores_cannot_split_a_value(tmp_path):
    """Split in two, the last number would read as another, under the fingerprint that was published."""
    study = Study(":memory:", schemas=[Number("price", 0, 9999)], cascade=Cascade(Recorded("model", "guess", "score")))
    study.add_items([{"id": n, "text": f"page {n}", "guess": n + 0.25, "score": 0.9} for n in range(PIECE + 9)])
    study.run()
    path = study.export(tmp_path).folder / "evidence/values.jsonl"
    path.write_bytes(path.read_bytes().replace(b"1032.25", b"103\r2.25"))
    assert b"\r" in path.read_bytes()
    assert read_facts(tmp_path).schemas["price"].values[PIECE + 8] == 1032.25


def test_a_smaller_export_takes_the_file_of_values_away(study, tmp_path):
    study.export(tmp_path)
    small = study_at(":memory:")
    small.add_items(rows(range(10)))
    small.run()
    small.export(tmp_path)
    assert not (tmp_path / "evidence/values.jsonl").exists()
    assert verify(tmp_path)


def test_the_evidence_is_the_same_in_every_process_and_lacks_replaced_answers(tmp_path):
    study = study_at(tmp_path / "study.db")
    study.add_items(rows(range(5)))
    study.run()
    study.add_items([rows([2])[0] | {"invoice": record_of(99)}])
    study.run()
    evidence = study.engine.evidence(reveal=False)
    assert list(evidence.schemas["invoice"].values) == [record_of(n) for n in (0, 1, 99, 3, 4)]
    assert study_at(tmp_path / "study.db").engine.evidence(reveal=False) == evidence
