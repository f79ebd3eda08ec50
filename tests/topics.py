"""Made-up texts whose words give their topic away more or less, and studies that learn them without a download."""

import numpy as np

from labelproof import Cascade, Choice, Humans, SelectiveRisk, Study
from labelproof.sources import Learner

TOPICS = ["billing", "delivery", "returns"]


def vocabulary(count, seed, letters="abcdefghijklmnopqrstuvwxyz"):
    return ["".join(word) for word in np.random.default_rng(seed).choice(list(letters), (count, 5))]


def make_texts(count=1200, seed=0, *, shares=None, clear=0.55, letters=None, space=" ", prefix="t"):
    """Each of a text's six words is its topic's with chance `clear`. `guess` is a weak model's, with its `score`."""
    rng = np.random.default_rng(seed)
    words = np.array(vocabulary(90, 0, *([letters] if letters else []))).reshape(3, 30)
    topics = rng.choice(3, count, p=shares)
    origins = np.where(rng.random((count, 6)) < clear, topics[:, None], rng.integers(3, size=(count, 6)))
    texts = words[origins, rng.integers(30, size=(count, 6))]
    scores = rng.uniform(0.4, 1, count)
    guesses = np.where(rng.random(count) < scores, topics, (topics + rng.integers(1, 3, count)) % 3)
    return [
        {"id": f"{prefix}{i}", "text": space.join(text), "truth": TOPICS[topic], "guess": TOPICS[guess], "score": score}
        for i, (text, topic, guess, score) in enumerate(zip(texts, topics, guesses, scores.tolist(), strict=True))
    ]


def words_learner(**options):
    return Learner("learner", embedding=None, **options)


def learning_study(location=":memory:", *sources, error=0.1, **terms):
    """A learner on words alone, or other sources, and one contract, `accuracy`. Audits and review are off."""
    defaults = {
        "schemas": [Choice("topic", TOPICS)],
        "cascade": Cascade(*sources or [words_learner()]),
        "contracts": [SelectiveRisk("accuracy", schema="topic", error=error)],
        "humans": Humans(audit_rate=0, review="off"),
        "seed": 1,
    }
    return Study(location, **(defaults | terms))


def answer_batch(study, items):
    """Answer the open requests with the truth, without running. Returns them."""
    truth, requests = {item["id"]: item["truth"] for item in items}, study.requests()
    study.answer({request.id: truth[request.item_id] for request in requests})
    return requests


def learn(study, items, schema="topic"):
    """Add the items and answer until the learner is frozen, which leaves the test sample open."""
    study.add_items(items)
    study.run()
    while not study.status().schemas[schema].learning.frozen:
        assert answer_batch(study, items)
        study.run()
    return study


def learner_answers(study, schema="topic"):
    facts = study.engine.evidence(reveal=False).schemas[schema]
    (found,) = (given for given in facts.predictions if given.source == "learner")
    return dict(zip(found.positions, zip(facts.labels_of(found), found.confidences, strict=True), strict=True))
