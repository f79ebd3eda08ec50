"""The export's own writers give what the standard ones do, and what is written compactly reads back whole."""

import csv
import io
import json
import random

from labelproof import Cascade, MultiChoice, Study, verify
from labelproof.reports.facts_file import read_facts
from labelproof.reports.rows import cells, csv_lines
from labelproof.sources import Recorded
from labelproof.tables import to_cell


def awkward_texts(rng, count):
    letters = rng.sample("ab1é ,\"\r\n\t'=+-@[{;", rng.randint(1, 5))
    return ["".join(rng.choices(letters, k=rng.randrange(4))) for _ in range(count)]


def test_csv_lines_are_those_of_the_csv_module():
    rng = random.Random(0)
    for _ in range(500):
        rows = rng.randrange(4)
        columns = [awkward_texts(rng, rows) for _ in range(rng.randint(2, 4))]
        csv.writer(due := io.StringIO()).writerows(zip(*columns, strict=True))
        assert csv_lines(columns) == due.getvalue().encode()


def test_a_column_is_guarded_against_formulas_as_each_of_its_cells_is():
    rng = random.Random(0)
    for _ in range(500):
        texts = awkward_texts(rng, 3)
        assert list(cells(texts)) == [to_cell(text) for text in texts]


def test_the_evidence_holds_each_structured_label_once_and_reads_back_whole(tmp_path):
    guesses = [["a"], ["a", "b"], None, ["a"], ["a", "b"]]
    study = Study(":memory:", schemas=[MultiChoice("tags", ["a", "b"])], cascade=Cascade(Recorded("model", "guess")))
    study.add_items({"id": number, "text": f"text {number}", "guess": guess} for number, guess in enumerate(guesses))
    study.run()
    content = (study.export(tmp_path).folder / "evidence/facts.json").read_bytes()
    assert json.loads(content)["schemas"]["tags"]["values"] == {"first": guesses[:2], "lines": 0}
    facts = read_facts(tmp_path).schemas["tags"]
    assert facts.labels_of(facts.predictions[0]) == guesses
    assert verify(tmp_path)
