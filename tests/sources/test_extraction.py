"""All of an item's schemas in one call, with a confidence for each."""

import json
from itertools import cycle

import pytest
from pytest import approx

from labelproof import (
    Cascade,
    Choice,
    DefinitionError,
    InputError,
    Json,
    MultiChoice,
    Number,
    SelectiveRisk,
    Spans,
    Study,
    Text,
    verify,
)
from labelproof.sources import Function
from tests.mock_llm import asked, completion, error, says, token
from tests.running import answers, llm, texts

SCHEMAS = [Text("city"), Choice("kind", ["hotel", "hostel"]), Number("stars", 0, 5), MultiChoice("has", ["spa", "gym"])]
ANSWER = {"city": "Zürich", "kind": "hostel", "stars": 4, "has": ["spa"]}
TOKENS = [
    token('{"', 0.5),
    *map(token, ["city", '":']),
    token(' "Z', 0.8),
    token("ürich", 0.5),
    token('",', 0.6, top={'"\n': 0.4}),
    *map(token, [' "kind', '":', ' "']),
    token("ho", 1.0),
    token("stel", 0.7, tel=0.3),
    *map(token, ['",', ' "stars', '": ']),
    token("4", 0.9),
    token(', "has": ["'),
    token("spa", 0.6),
    token('"]}'),
]
ADDRESS = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "zip": {"type": "integer"}},
    "required": ["city"],
}


def extracted(source, rows=1, schemas=SCHEMAS):
    """The study, and the first item's label and confidence for each schema."""
    study = Study(":memory:", schemas=schemas, cascade=Cascade(source))
    study.add_items(texts(rows) if isinstance(rows, int) else rows)
    assert study.run().stopped == "done"
    evidence = study.engine.evidence(reveal=False).schemas
    return study, {
        name: (own.labels_of(own.predictions[0])[0], own.predictions[0].confidences[0])
        for name, own in evidence.items()
    }


def test_four_fields_of_ten_items_take_ten_calls_and_each_has_its_own_confidence(chat_server):
    chat_server.reply = completion(tokens=TOKENS)
    source = llm(chat_server, one_call=True, usd_per_million_input=100, usd_per_million_output=0)
    study, told = extracted(source, 10)
    assert told == {
        "city": ("Zürich", approx(0.4)),
        "kind": ("hostel", approx(0.7)),
        "stars": (4, approx(0.9)),
        "has": (["spa"], approx(0.6)),
    }
    assert (len(chat_server.requests), study.status().model_usd) == (10, approx(0.05))
    sent = chat_server.requests[0]["response_format"]["json_schema"]
    assert sent["strict"] and sent["schema"]["required"] == list(ANSWER)
    assert sent["schema"]["properties"]["kind"]["enum"] == ["hotel", "hostel"]
    assert Study(":memory:", schemas=SCHEMAS, cascade=Cascade(source)).plan(texts(10)).calls == 10


def test_a_server_that_takes_no_json_schema_is_asked_without_one(chat_server):
    def reply(request):
        if "response_format" in request:
            return error(400, "This response_format type is unavailable now")
        return says(f"Here it is:\n```json\n{json.dumps(ANSWER)}\n```")

    chat_server.reply = reply
    _, told = extracted(llm(chat_server, one_call=True, concurrency=1), 5)
    assert ({name: label for name, (label, _) in told.items()}, len(chat_server.requests)) == (ANSWER, 6)


def test_a_field_that_is_missing_or_wrong_is_an_abstention_for_its_schema_alone(chat_server):
    chat_server.reply = says(json.dumps({"city": None, "kind": "hotel", "stars": 9, "note": {"has": ["spa"]}}))
    _, told = extracted(llm(chat_server, one_call=True))
    assert [label for label, _ in told.values()] == [None, "hotel", None, None]


def test_no_field_of_an_object_that_was_cut_off_is_a_label(chat_server):
    chat_server.reply = completion(tokens=TOKENS[:-1], finish="length")
    assert {label for label, _ in extracted(llm(chat_server, one_call=True))[1].values()} == {None}


def test_samples_and_stated_confidences_are_read_for_each_field(chat_server):
    cities = cycle(["Bern", "Bern", "Basel"])
    chat_server.reply = lambda _: completion(json.dumps(ANSWER | {"city": next(cities)}))
    _, told = extracted(llm(chat_server, one_call=True, confidence="k_sample", samples=3))
    assert (told["city"], told["kind"], len(chat_server.requests)) == (("Bern", approx(2 / 3)), ("hostel", 1), 3)
    stated = {name: {"value": value, "confidence": len(name) / 10} for name, value in ANSWER.items()}
    chat_server.reply = completion(json.dumps(stated))
    _, told = extracted(llm(chat_server, one_call=True, confidence="verbalized"))
    assert told == {name: (value, len(name) / 10) for name, value in ANSWER.items()}


def test_spans_and_nested_json_are_fields_too(chat_server):
    chat_server.reply = says('{"names": [{"label": "place", "text": "Bern"}], "address": {"city": "Bern"}}')
    schemas = [Spans("names", ["place"]), Json("address", json_schema=ADDRESS)]
    _, told = extracted(llm(chat_server, one_call=True), [{"text": "In Bern"}], schemas)
    assert [label for label, _ in told.values()] == [[{"label": "place", "start": 3, "end": 7}], {"city": "Bern"}]


def test_an_example_has_every_field_and_the_version_covers_every_schema(chat_server):
    chat_server.reply = completion(tokens=TOKENS)
    extracted(llm(chat_server, one_call=True, examples=[{"text": "Nice", **ANSWER}]))
    assert json.loads(chat_server.requests[0]["messages"][1]["content"]) == ANSWER
    with pytest.raises(DefinitionError, match="a label for each of city, kind"):
        extracted(llm(chat_server, one_call=True, examples=[{"text": "Nice", "schema": "city", "label": "Bern"}]))
    cascade = Cascade(llm(chat_server, one_call=True))
    assert len({cascade.tiers(SCHEMAS[:count], {"text": "text"})["city"][0].version for count in (2, 3)}) == 2


@pytest.mark.parametrize("options", [{}, {"concurrency": 3}])
def test_a_function_that_returns_every_field_is_called_and_paid_once_an_item(options):
    calls = []

    def extract(item):
        calls.append(item.id)
        return {name: {"label": value, "confidence": len(name) / 10} for name, value in ANSWER.items()}

    study, told = extracted(Function("f", extract, usd_per_item=0.01, **options), 10)
    assert told == {name: (value, len(name) / 10) for name, value in ANSWER.items()}
    assert (len(calls), study.status().model_usd) == (10, approx(0.1))


def test_a_json_schema_goes_to_the_server_and_a_reply_that_breaks_it_is_no_label(chat_server):
    chat_server.reply = lambda request: says('{"city": "Bern"}' if asked(request).endswith("0") else '{"zip": 3000}')
    told = answers(llm(chat_server), 2, Json("address", json_schema=ADDRESS))
    assert [each.label for each in told] == [{"city": "Bern"}, None]
    assert chat_server.requests[0]["response_format"]["json_schema"]["schema"] == ADDRESS


@pytest.mark.parametrize(
    ("a", "b", "loss"),
    [
        ("ACME  Ltd.", "acme ltd", 0),
        ("O\u2019Brien", "O'Brien", 0),
        ("Zu\u0308rich", "Zürich", 0),
        ("Zurich", "Zürich", 1),
        ("1.5", "15", 1),
        ("-5", "5", 1),
        ("10²", "102", 1),
    ],
)
def test_texts_agree_if_they_differ_only_in_how_they_were_typed(a, b, loss):
    assert Text("t").loss(a, b) == loss


@pytest.mark.parametrize(
    ("a", "b", "loss"),
    [
        ({"city": "BERN ", "zip": 3000.0, "fax": None}, {"city": "Bern", "zip": 3000}, 0),
        ({"city": "Bern", "zip": 3000}, {"city": "Bern"}, 1 / 2),
        ({"to": {"a": 1, "b": 2}, "lines": [1, 2]}, {"to": {"a": 1, "b": 3}, "lines": [1, 2]}, 1 / 4),
        ({"paid": True}, {"paid": 1}, 1),
        ([], [], 0),
    ],
)
def test_json_is_compared_field_by_field(a, b, loss):
    assert Json("j").loss(a, b) == Json("j").loss(b, a) == loss


def test_a_json_schema_is_checked_and_checks_peoples_answers_without_fetching_anything(chat_server):
    with pytest.raises(InputError, match=r"\$.zip does not fit the JSON Schema: 'x' is not of type 'integer'"):
        Json("j", json_schema=ADDRESS).parse('{"city": "Bern", "zip": "x"}')
    with pytest.raises(DefinitionError, match=r"json_schema is wrong at \$.type"):
        Json("j", json_schema={"type": "word"})
    chat_server.batches.faults["download"] = pytest.fail
    with pytest.raises(InputError, match="leads nowhere"):
        Json("j", json_schema={"$ref": f"{chat_server.url}/files/x/content"}).parse("{}")


@pytest.mark.slow
def test_text_and_json_are_put_to_people_and_certified(location, tmp_path):
    def extract(item):
        number = int(item.id)
        city = "wrong" if number % 5 == 0 else f"CITY {number}."
        return {name: (value, 0.3 if number % 5 == 0 else 0.9) for name, value in labels(city, number).items()}

    def labels(city, number):
        return {"city": city, "address": {"city": city, "zip": number}}

    schemas = [Text("city"), Json("address", json_schema=ADDRESS)]
    contracts = [SelectiveRisk(schema.name, schema=schema.name, error=0.1) for schema in schemas]
    with Study(**location(), schemas=schemas, cascade=Cascade(extract), contracts=contracts, seed=1) as study:
        study.add_items(texts(500))
        study.run()
        while requests := study.requests():
            study.answer({r.id: labels(f"City {r.item_id}", int(r.item_id))[r.schema] for r in requests})
            study.run()
        assert [result.status for result in study.status().contracts.values()] == ["met", "met"]
        machine = [label.value for label in study.labels("city") if label.origin == "machine"]
        assert len(machine) > 200 and machine.count("wrong") <= 0.1 * len(machine)
        study.export(tmp_path / "export")
    assert verify(tmp_path / "export")
