import asyncio
import functools
import random

import pytest

from labelproof import Cascade, ConflictError
from labelproof.sources import Function, Jury
from tests.servers import OWNER, serving
from tests.studies import answer_all, make_items, make_study, other

ITEMS = make_items(600)
BY_ID = {item["id"]: item for item in ITEMS}


@pytest.fixture
def model(tmp_path):
    """A function whose answers depend on a file, which says how many items in ten it turns round."""
    (weights := tmp_path / "weights.txt").write_text("0")

    def predict(item):
        row = BY_ID[item.id]
        turned = int(item.id[1:]) % 10 < int(weights.read_text())
        return other(row["guess"]) if turned else row["guess"], row["score"]

    return predict


def certified(location, *sources, **terms):
    study = make_study(location, cascade=Cascade(*sources), **terms)
    study.add_items(ITEMS)
    answer_all(study, ITEMS)
    assert study.check()
    return study


def version(study):
    return study.engine.definition().tiers["sentiment"][0].version


@pytest.mark.parametrize("turned", ["1", "10"])
def test_a_replaced_model_fails_the_check_and_is_tested_anew(tmp_path, model, turned):
    certified(tmp_path / "study.db", model).close()
    (tmp_path / "weights.txt").write_text(turned)
    with make_study(tmp_path / "study.db", cascade=Cascade(model)) as study:
        before = study.status()
        assert study.check().exit_status == 1 and "sources (predict)" in str(study.check())
        assert study.status() == before
        assert study.run().answered == len(ITEMS)
        assert study.status().schemas["sentiment"].accepted == 0
        renewed = version(study)
    with make_study(tmp_path / "study.db", cascade=Cascade(model)) as study:
        assert study.run().answered == 0 and version(study) == renewed and "differs" not in str(study.check())


@pytest.mark.parametrize(("price", "status"), [(0, 1), (None, 0)])
def test_an_async_function_is_asked_again_if_it_is_stated_to_be_free(tmp_path, model, price, status):
    """Like a client's open connections, it works in one event loop only."""
    first_loop = functools.cache(asyncio.get_running_loop)

    async def service(item):
        await first_loop().run_in_executor(None, len, "")
        return model(item)

    study = certified(":memory:", Function("service", service, usd_per_item=price))
    (tmp_path / "weights.txt").write_text("5")
    assert study.check().exit_status == status
    assert study.run().answered == status * len(ITEMS)


@pytest.mark.slow
def test_a_jury_of_functions_is_asked_again_too(tmp_path, model):
    study = certified(":memory:", Jury("jury", [Function("a", model), Function("b", model)]))
    (tmp_path / "weights.txt").write_text("5")
    assert study.check().exit_status == 1


@pytest.mark.parametrize(
    ("options", "reply", "calls"),
    [({}, {}, 32), ({"version": "1"}, {}, 0), ({"usd_per_item": 0.01}, {}, 0), ({}, {"usd": 0.01}, 0)],
)
def test_only_a_free_function_without_a_version_is_asked_again_and_only_of_a_few_items(options, reply, calls):
    asked = []

    def predict(item):
        asked.append(item.id)
        return {"label": BY_ID[item.id]["guess"], "confidence": BY_ID[item.id]["score"]} | reply

    study = certified(":memory:", Function("model", predict, **options))
    asked.clear()
    assert study.run().answered == 0 and len(asked) == calls


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0.02, 0.3, 1])
def test_a_function_that_answers_at_random_is_not_taken_for_another(noise):
    draw = random.Random(0).random

    def predict(item):
        return BY_ID[item.id]["guess"], BY_ID[item.id]["score"] - (draw() / 20 if draw() < noise else 0)

    study = certified(":memory:", predict)
    assert all(study.check() for _ in range(3))


def test_a_model_that_cannot_be_loaded_here_shows_nothing(tmp_path, model):
    study = certified(":memory:", model)
    (tmp_path / "weights.txt").unlink()
    assert study.check()


@pytest.mark.slow
def test_on_a_server_a_reader_sees_it_on_dev_and_a_run_needs_update(tmp_path, model):
    with serving(tmp_path) as server:
        url = server.study("reviews")["location"]
        owner = certified(url, model, token=OWNER)
        reader = make_study(url, cascade=Cascade(model), token=owner.engine.create_token("reader").token)
        assert set(reader.engine.stored_answers("sentiment", 0).ids) <= set(reader.engine.dev("sentiment").ids)
        (tmp_path / "weights.txt").write_text("10")
        assert reader.check().exit_status == reader.check(dev=True).exit_status == 1
        with pytest.raises(ConflictError):
            owner.run()
        assert owner.run(update=True).answered == len(ITEMS)
