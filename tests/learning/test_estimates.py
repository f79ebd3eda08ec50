"""A learner as the machine of the contracts that compare it with people, or two systems with each other."""

import random

import numpy as np
import pytest

from labelproof import Difference, Distributional, NoWorseThanHuman, verify
from tests.surveys import crowd_answers
from tests.topics import TOPICS, learning_study, make_texts

FIVE = ("ann", "bo", "kim", "lee", "max")


def finished(contract, items, folder, slips=0.0):
    """Its result, once the learner is frozen and the sample is in."""
    truth = {item["id"]: item["truth"] for item in items}

    def label(item, person):
        draw = random.Random(f"{item} {person}")
        return draw.choice(TOPICS) if draw.random() < slips else truth[item]

    study = learning_study(contracts=[contract])
    study.add_items(items)
    study.run()
    crowd_answers(study, label, FIVE)
    assert study.status().schemas["topic"].learning.frozen and not study.requests()
    assert verify(study.export(folder)).problems == ()
    return study.status().contracts["c"]


def test_difference_covers_the_true_gap(tmp_path):
    sides = {"a": [0.2, 0.4, 0.4], "b": [0.4, 0.3, 0.3]}
    items = [
        item | {"system": side}
        for seed, (side, shares) in enumerate(sides.items())
        for item in make_texts(600, seed, shares=shares, clear=0.8, prefix=side)
    ]
    contract = Difference("c", schema="topic", by="system", baseline="a", candidate="b", label="billing", labels=200)
    result = finished(contract, items, tmp_path)
    a, b = (np.mean([item["truth"] == "billing" for item in items if item["system"] == side]) for side in sides)
    assert result.status == "met" and 0 < result.metrics["low"] <= b - a <= result.metrics["high"]


@pytest.mark.slow
def test_it_is_no_worse_than_careless_people_only_where_it_has_learned(tmp_path):
    contract = NoWorseThanHuman("c", schema="topic")
    assert finished(contract, make_texts(900, clear=0.95), tmp_path / "clear", slips=0.3).status == "met"
    assert finished(contract, make_texts(900, clear=0.0), tmp_path / "noise", slips=0.3).status != "met"


@pytest.mark.slow
def test_its_probabilities_are_close_to_peoples_votes_only_where_it_has_learned(tmp_path):
    contract = Distributional("c", schema="topic", max_distance=0.35)
    assert finished(contract, make_texts(900, clear=0.95), tmp_path / "clear").status == "met"
    assert finished(contract, make_texts(900, clear=0.0), tmp_path / "noise").status != "met"
