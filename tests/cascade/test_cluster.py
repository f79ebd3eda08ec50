import os
from collections import Counter

import pytest
from PIL import Image

from labelproof import Cascade, InputError
from labelproof.sources import Function
from tests.running import study_of
from tests.studies import answer_all, make_items, make_study

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Two CPUs on loopback. Even with usage statistics off, Ray asks cloud metadata addresses where it is running,
    unless it finds a launcher's configuration in the home folder."""
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on every system, this means loopback
        patch.delenv("RAY_ADDRESS", raising=False)
        import ray

        with pytest.raises(InputError, match=r"call ray\.init\(\) first"):
            study_of(lambda item: None).run(ray=True)
        with ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=2**27):
            assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
            yield


def test_a_model_is_loaded_once_a_worker_and_a_killed_worker_loses_nothing(cluster, tmp_path):
    class Model:
        version, loaded = "1", False

        def predict(self, item):
            import os
            import time

            if not self.loaded:
                self.loaded = True
                with (tmp_path / "loads").open("a") as file:
                    print(os.getpid(), file=file)
            if item.id == "100" and not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), 9)
            time.sleep(0.002)
            return "positive", int(item.id) / 1000

    study = study_of(Model(), 400)
    assert study.run(ray=2).stopped == "done"
    assert {at: told.confidence for at, told in study.engine.told.items()} == {at: at / 1000 for at in range(400)}
    loads = Counter((tmp_path / "loads").read_text().split())
    assert (tmp_path / "killed").exists()
    assert list(loads.values()) == [1, 1, 1] and str(os.getpid()) not in loads


def test_a_replaced_model_is_noticed_on_a_worker(cluster, tmp_path):
    items, weights, callers = make_items(600), tmp_path / "weights.txt", tmp_path / "callers"
    guesses = {item["id"]: item["guess"] for item in items}

    def predict(item):
        import os

        with callers.open("a") as file:
            print(os.getpid(), file=file)
        return guesses[item.id], float(weights.read_text())

    weights.write_text("0.9")
    study = make_study(cascade=Cascade(predict))
    study.add_items(items)
    answer_all(study, items)
    callers.unlink()
    assert study.run(ray=1).answered == 0
    weights.write_text("0.8")
    assert study.run(ray=1).answered == len(items)
    assert str(os.getpid()) not in callers.read_text().split()


def test_images_travel_with_their_items_and_errors_keep_their_type(cluster, tmp_path):
    Image.new("RGB", (3, 2)).save(tmp_path / "a.png")

    def width(item, media):
        (tmp_path / "a.png").unlink()  # as on a machine without the folder
        return "positive", media.image(item["photo"]).width / 10

    study = study_of(
        Function("width", width, version="1"), [{"photo": "a.png"}], fields={"photo": "image"}, media=tmp_path
    )
    study.run(ray=1)
    assert study.engine.told[0].confidence == 0.3
    with pytest.raises(InputError, match="item '0': 'banana' is not a label"):
        study_of(lambda item: "banana").run(ray=True)
    with pytest.raises(InputError, match="from 1 to the 2"):
        study_of(lambda item: None).run(ray=50)
