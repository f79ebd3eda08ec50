import json
import re
from base64 import b64decode
from xml.etree import ElementTree

import numpy as np
import pytest
from attrs import evolve

from labelproof import PPI, Choice, Humans, SelectiveRisk, ThresholdLegacy, verify
from labelproof.core.codec import from_json
from labelproof.reports.certificate import Certificate
from labelproof.reports.charts import charts
from tests.studies import LABELS, answer_all, make_items, make_study


def run(items, purposes=("calibration",), **terms):
    study = make_study(**terms)
    study.add_items(items)
    answer_all(study, items, purposes)
    return study


def with_a_missed_class(seed, count=4000):
    """One item in 25 is `negative`, and the machine calls 70% of those `positive`, nearly as sure as ever."""
    rng = np.random.default_rng(seed)
    rare, missed, doubt = rng.random(count) < 0.04, rng.random(count) < 0.7, rng.random(count)
    return [
        {
            "id": str(i),
            "truth": LABELS[int(r)],
            "guess": LABELS[int(r and not m)],
            "score": 1 - 0.1 * d ** (1 if r else 2),
        }
        for i, (r, m, d) in enumerate(zip(rare, missed, doubt.tolist(), strict=True))
    ]


def test_it_states_the_claim_and_all_that_it_rests_on(finished):
    certificate, status = finished.certificate(), finished.status()
    text, result, labels = certificate.to_markdown(), status.contracts["accuracy"], status.schemas["sentiment"]
    test = result.metrics["cohorts"][0]["tests"][0]
    assert certificate.contracts == status.contracts
    assert f"**{result.claim}**" in text
    assert f"Look {result.look}, at level {result.level:.4g}." in text
    assert f"| {test['sampled']} | {test['errors']} |" in text
    assert f"Machine labels accepted, by source: model {labels.accepted:,}\n" in text
    assert finished.definition().tiers["sentiment"][0].version in text
    assert re.search(rf"\| The random samples.* \| {labels.human_labels['calibration']:,} \|", text)
    assert "not chosen by counting errors" in text
    assert from_json(certificate.to_json(), Certificate) == certificate


def test_it_lists_the_looks_of_earlier_cascades(finished):
    first, *_, last = finished.certificate().schemas["sentiment"].looks
    assert (first.number, first.round, first.stands) == (1, 1, False)
    assert (last.number, last.round, last.stands) == (finished.status().contracts["accuracy"].look, 2, True)


def test_it_holds_no_item(finished):
    certificate = finished.certificate()
    assert not re.search(r"review i\d|\"i\d+\"", certificate.to_json() + certificate.to_markdown())


def test_an_unmet_contract_states_its_target_and_is_named_as_the_block():
    certificate = run(make_items(500), purposes=()).certificate()
    for text in (certificate.to_markdown(), certificate.to_html()):
        assert "Target, not proved" in text
        assert "until these contracts are met: accuracy" in text
        assert "With 90% confidence" not in text
    assert "Nothing is certified" in certificate.to_html()


def test_labels_accepted_without_a_test_are_marked_uncertified():
    study = run(make_items(500), contracts=[ThresholdLegacy("old", schema="sentiment", threshold=0.9)])
    count, certificate = study.status().schemas["sentiment"].accepted_uncertified, study.certificate()
    assert f"model {count} ({count} of them uncertified)" in certificate.to_markdown()
    assert "on sentiment): uncertified" in certificate.to_markdown()
    assert "Nothing is certified" in certificate.to_html()


def test_it_says_when_the_user_drew_the_sample(tmp_path):
    study = run(items := make_items(2000), purposes=())
    study.add_labels({item["id"]: item["truth"] for item in items[:300]}, random_sample=True)
    study.run()
    certificate = study.export(tmp_path).certificate
    assert certificate.contracts["accuracy"].status == "met"
    assert "The user, not labelproof, drew these 300" in certificate.to_markdown()
    assert (result := verify(tmp_path))
    assert "cannot be redrawn" in str(result)


def test_recall_shows_a_rare_class_that_a_met_contract_hides():
    certificate = run(with_a_missed_class(0), error=0.045).certificate()
    common, rare = certificate.schemas["sentiment"].measures.recalls
    assert certificate.contracts["accuracy"].status == "met"
    assert (common.recall, common.final) == (1, 1)
    assert rare.low < 0.3 < rare.high
    assert rare.final < 0.8
    assert "find only part of negative" in certificate.to_html()


@pytest.mark.slow
@pytest.mark.parametrize(
    "terms",
    [
        {"error": 0.05},
        {"error": 0.1, "risk": {"procedure": "stepwise"}},
        {"contracts": [PPI("shares", schema="sentiment")], "humans": Humans(sampling="uncertainty")},
    ],
    ids=["planned", "stepwise", "uncertainty"],
)
def test_recall_is_unbiased_however_unequally_the_sample_was_drawn(terms):
    items, errors, lost, covered = make_items(3000, doubt=0.7, power=4), [], [], []
    truth = np.mean([item["guess"] == "positive" for item in items if item["truth"] == "positive"])
    for seed in range(25):
        study = run(items, seed=seed, **terms)
        row = study.certificate().schemas["sentiment"].measures.recalls[0]
        final = [
            x.value == "positive" for x, item in zip(study.labels(), items, strict=True) if item["truth"] == "positive"
        ]
        errors.append(row.recall - truth)
        lost.append(row.final - np.mean(final))
        covered.append(row.low <= truth <= row.high)
    assert abs(np.mean(errors)) < 0.02
    assert abs(np.mean(lost)) < 0.02
    assert np.mean(covered) >= 0.8


def test_cert_labels_that_await_their_test_change_no_figure():
    items = make_items(3000, doubt=0.6, power=4)
    study, truth = run(items, purposes=(), error=0.05), {item["id"]: item["truth"] for item in items}
    while not any(entry.kind == "drawn" for entry in study.engine.evidence(False).schemas["sentiment"].journal):
        study.answer({request.id: truth[request.item_id] for request in study.requests()})
        study.run()
    before = study.certificate().schemas["sentiment"].measures
    study.answer({request.id: "positive" for request in study.requests()})
    after = study.certificate().schemas["sentiment"].measures
    # The final labels hold these labels already, which shows how many of each class there are, and no error.
    recalls = tuple(evolve(row, final=old.final) for row, old in zip(after.recalls, before.recalls, strict=True))
    assert evolve(after, recalls=recalls) == before
    assert (before.cert, study.status().contracts["accuracy"].look) == (0, None)


def test_the_page_has_every_chart_and_loads_nothing(finished):
    certificate = finished.certificate()
    drawn, page = charts(certificate, "sentiment"), certificate.to_html()
    assert [chart.key for chart in drawn] == ["error", "flow", "reliability", "intervals"]
    assert re.findall(r'(?:src|href)="([^"]*)"', page) == [chart.uri for chart in drawn]
    assert not any("<script" in text for text in (page, *(chart.svg for chart in drawn)))


def test_names_and_labels_stay_text_in_every_form():
    nasty = '<img src=x onerror="a">|*b*[c](d)\x1b'
    names = dict(zip(LABELS, (nasty, "no"), strict=True))
    items = [item | {key: names[item[key]] for key in ("guess", "truth")} for item in make_items(600)]
    contracts = [SelectiveRisk(nasty, schema=nasty, error=0.1), PPI("<b>", schema=nasty)]
    study = run(
        items, name=nasty[:-1], source=nasty, schemas=[Choice(nasty, list(names.values()))], contracts=contracts
    )
    certificate = study.certificate()
    for page in (certificate.to_html(), certificate._repr_html_(), study.status()._repr_html_()):
        assert "<img src=x" not in page
        assert "&lt;img src=x" in page
    for svg in re.findall(r"base64,([^\"]*)", certificate.to_html()):
        assert not any(element.tag.endswith("img") for element in ElementTree.fromstring(b64decode(svg)).iter())
    assert not re.search(r"(?<!\\)(<|\*b|\[c)|\x1b", certificate.to_markdown())
    assert json.loads(certificate.to_json())["contracts"][nasty]["status"] == "met"
