"""Small real models on real servers. The sentences are made up for these tests."""

import pytest

from labelproof import Cascade, Choice, Number, SourceError, Study, Text
from labelproof.sources import LLM, Classifier
from tests.real.servers import serving
from tests.running import answers, study_of

pytestmark = pytest.mark.real

PRAISE = ["I love it, it works perfectly.", "Wonderful food and friendly staff.", "A great film.", "Excellent value."]
BLAME = ["It broke after a day. Terrible.", "The worst meal I have had.", "A dull, awful film.", "I hate this phone."]
ROWS = [{"text": text} for text in PRAISE + BLAME]
TRUTH = ["positive"] * 4 + ["negative"] * 4
BUS = Choice("bus", ["yes", "no"], description="Is there a bus in this image?")


def right(told):
    return sum(answer.label == truth for answer, truth in zip(told, TRUTH, strict=True))


@pytest.fixture
def pictures(photos):
    rows = [{"image": "bus.jpg"}, {"image": "blank.jpg"}]
    return {"rows": rows, "schema": BUS, "fields": {"image": "image"}, "media": photos}


@pytest.fixture(scope="module", params=["ollama", "llama"])
def text_server(installed, request):
    with serving(installed, request.param) as options:
        yield options | {"concurrency": 2}


def test_logprobs_give_labels_and_a_distribution(text_server):
    told = answers(LLM("smol", **text_server), ROWS)
    assert right(told) >= 7
    assert all(0.4 < answer.confidence < sum(answer.probabilities.values()) <= 1 + 1e-9 for answer in told)


def test_samples_differ_from_each_other(text_server):
    source = LLM("smol", **text_server, confidence="k_sample", samples=8, max_tokens=3, options={"seed": 1})
    assert any(0 < answer.confidence < 1 for answer in answers(source, [{"text": "It is a phone."}, {"text": "Hm."}]))


@pytest.mark.parametrize("confidence", ["logprob", "verbalized"])
def test_four_fields_are_extracted_in_one_call_an_item(text_server, confidence):
    stays = [("Anna", "Paris", 3, "hotel"), ("Ben", "Zürich", 2, "hostel"), ("Chen", "Tokyo", 5, "hotel")]
    stays += [("Dora", "Lima", 7, "hostel"), ("Emil", "Oslo", 4, "hotel")]
    schemas = [
        Text("guest", description="What is the guest's name?"),
        Text("city", description="In which city?"),
        Number("nights", 1, 30, description="How many nights?"),
        Choice("kind", ["hotel", "hostel"], description="Is it a hotel or a hostel?"),
    ]
    source = LLM("smol", **text_server, one_call=True, max_tokens=150, confidence=confidence)
    study = Study(":memory:", schemas=schemas, cascade=Cascade(source))
    study.add_items({"text": "{} stayed in {} for {} nights, at a {}.".format(*stay)} for stay in stays)
    assert study.run().stopped == "done"
    assert study.status().model_calls == len(stays)
    facts = study.engine.evidence(reveal=False).schemas.values()
    fields = [own.labels_of(own.predictions[0]) for own in facts]
    truths = zip(*stays, strict=True)
    correct = [a == b for field, truth in zip(fields, truths, strict=True) for a, b in zip(field, truth, strict=True)]
    assert sum(correct) >= (15 if confidence == "logprob" else 10)
    if confidence == "logprob":
        assert len({own.predictions[0].confidences[0] for own in facts}) == len(fields)


def test_a_prompt_longer_than_the_context_gets_no_label(text_server):
    (told,) = answers(LLM("smol", **text_server), [{"text": "Great. " * 1500}])
    assert told.label is None
    assert "too long" in told.note or "cut the prompt" in told.note


def test_a_text_model_is_not_believed_about_an_image(text_server, pictures):
    with pytest.raises(SourceError, match=r"dropped the image|takes no images"):
        study_of(LLM("smol", **text_server), **pictures).run()


def test_an_unknown_model_stops_the_run(installed):
    with serving(installed, "ollama") as options, pytest.raises(SourceError, match="model is unknown"):
        study_of(LLM("smol", **options | {"model": "nope"})).run()


def test_a_vision_model_sees_images_and_a_server_without_logprobs_is_noticed(installed, pictures):
    with serving(installed, "vision") as options:
        with pytest.raises(SourceError, match="no logprobs"):
            study_of(LLM("vlm", **options)).run()
        source = LLM("vlm", **options, confidence="k_sample", samples=2, temperature=0.01, concurrency=1)
        assert [answer.label for answer in answers(source, **pictures)] == ["yes", "no"]


def test_a_hugging_face_model_is_a_classifier_by_folder_and_as_a_pipeline(installed):
    from transformers import pipeline

    folder = installed / "distilbert-base-uncased-finetuned-sst-2-english"
    for model in (folder, pipeline("text-classification", str(folder))):
        assert right(answers(Classifier("bert", model), ROWS)) == 8
    # This model was not trained for entailment, so only the form of its answers is checked.
    told = answers(Classifier("zero-shot", folder, task="zero-shot-classification"), ROWS[:2])
    assert [sum(answer.probabilities.values()) for answer in told] == pytest.approx([1, 1], abs=1e-5)
