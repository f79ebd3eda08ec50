"""Learners, duplicates, slips, late items, removals and budgets, mixed at random over a study's whole life."""

import pytest

from tests.lives import Life


@pytest.mark.slow
@pytest.mark.parametrize("seed", [3, 7, 10, 16, 23, 26])
def test_a_life_ends_keeps_its_claims_and_verifies(seed, tmp_path):
    life = Life(seed, tmp_path)
    life.play(12)
    life.finish()
    assert life.broken() == []


@pytest.mark.slow
def test_so_does_one_on_each_engine(location, tmp_path):
    life = Life(4, tmp_path, **location())
    life.play(12)
    life.finish()
    assert life.broken() == []
