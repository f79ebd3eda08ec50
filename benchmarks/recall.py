"""The items that people read to find a rare class, beside BARGAIN, and how often `recall` and `precision` are false.

    python -m benchmarks.recall [peers] [validity] [removals] [screening] [--runs 100]

It exits with 1 if a figure is worse than the documented one. LABELPROOF_DATA is the folder of public data sets; the
peer's figures are read from ../peers/recall.csv beside it.
"""

import argparse
import csv
import gzip
import re
import sys
from statistics import fmean, geometric_mean

import numpy as np

from benchmarks.labels import check, columns, data
from labelproof import Cascade, Choice, Humans, Precision, Recall, SelectiveRisk, Study
from labelproof.sources import Learner, Recorded
from labelproof.stats.exact import is_above
from tests.rare import LABELS, final_shares, rare_items

LEAST_RATIO = 1.05
MOST_SCREENED = {0.9: 1250, 0.95: 1600}
"""By recall: the documented abstracts read, with room for the spread of a few seeds."""
ON = {"schema": "kind", "label": "toxic"}
FOUND, RIGHT = Recall("found", at_least=0.9, **ON), Precision("right", at_least=0.9, **ON)


def define(contracts, source=None, seed=0, **terms):
    return Study(
        ":memory:",
        schemas=[Choice("kind", LABELS)],
        cascade=Cascade(source or Recorded("model", label="guess", confidence="score")),
        contracts=contracts,
        humans=Humans(audit_rate=0),
        seed=seed,
        **terms,
    )


def one_against_the_rest(name, model, label, keep):
    """The label's first `keep` items and all the others, scored by the model's probability of that label."""
    table = columns(name)
    hit, chances = np.array(table["truth"]) == label, np.array(table[f"{model}.p.{label}"], float)
    kept = np.flatnonzero(~hit | (hit.cumsum() <= keep))
    return [
        {
            "id": str(n),
            "text": str(n),
            "guess": LABELS[chance > 0.5],
            "score": max(chance, 1 - chance),
            "truth": LABELS[is_hit],
        }
        for n, chance, is_hit in zip(kept.tolist(), chances[kept].tolist(), hit[kept].tolist(), strict=True)
    ]


def peers(runs):
    with (data().parent / "peers" / "recall.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    print("| Set | Label | Items | With it | Recall | BARGAIN | Ours | Ratio | Batches | Broken |\n|" + " --- |" * 10)
    ratios, broken = [], []
    for row in rows:
        items = one_against_the_rest(row["set"], row["model"], row["label"], int(row["positives"]))
        result = define([Recall("found", at_least=float(row["recall"]), **ON)]).simulate("truth", items, runs=runs)
        ratios.append(int(row["bargain"]) / result.human_labels.expected)
        broken.append(result.broken)
        cells = [row["set"], row["label"], f"{len(items):,}", f"{int(row['positives']):,}", row["recall"]]
        cells += [f"{int(row['bargain']):,}", f"{result.human_labels.expected:,.0f}", f"{ratios[-1]:.2f}"]
        print("|", " | ".join(cells), f"| {result.rounds.expected:.1f} | {result.broken:.0%} |", flush=True)
    mean = geometric_mean(ratios)
    return [check(f"BARGAIN / ours: {mean:.2f}", mean >= LEAST_RATIO), check("broken", max(broken) <= 0.1)]


def play(study, items, skips=0.0):
    """People skip the same items whenever they are asked."""
    truth = {item["id"]: item["truth"] for item in items}
    skipped = {item["id"] for item in items[: round(skips * len(items))]}
    study.add_items(items)
    study.run()
    while requests := study.requests():
        if passed := [request.id for request in requests if request.item_id in skipped]:
            study.skip(passed)
        study.answer({request.id: truth[request.item_id] for request in requests if request.item_id not in skipped})
        study.run()
    return study


def validity(runs):
    both, all_three = [FOUND, RIGHT], [FOUND, RIGHT, SelectiveRisk("accurate", schema="kind", error=0.03)]
    scenarios = {
        "A fair model": ([FOUND], {}),
        "12% of the class where the model is surest": ([FOUND], {"hidden": 0.12}),
        "Half of the class there": ([FOUND], {"hidden": 0.5}),
        "A useless model": ([FOUND], {"separation": 0.01}),
        "Five items of the class": ([FOUND], {"share": 0.0025, "hidden": 0.2}),
        "None": ([FOUND], {"share": 0.0}),
        "Precision, with a weak model": ([RIGHT], {"share": 0.4, "separation": 2}),
        "Both, with 12% hidden": (both, {"share": 0.4, "hidden": 0.12}),
        "Both, beside selective_risk": (all_three, {"share": 0.3}),
    }
    print("| Scenario | Read | Met | Falsely |\n|" + " --- |" * 4)
    rates = []
    for name, (contracts, terms) in scenarios.items():
        result = define(contracts).simulate("truth", rare_items(2000, **{"share": 0.15} | terms), runs=runs)
        rates.append(result.broken)
        print(f"| {name} | {result.human_labels.expected:,.0f} | {result.met:.0%} | {result.broken:.1%} |", flush=True)
    items, lives = rare_items(2000, share=0.15, hidden=0.12), []
    for seed in range(runs):
        status = (study := play(define([FOUND], seed=seed), items, skips=0.005)).status()
        met = status.contracts["found"].status == "met"
        lives.append((status.human_labels, met, met and final_shares(study, items)[0] < 0.9))
    read, met, false = map(fmean, zip(*lives, strict=True))
    print(f"| 12% hidden, and people skip 0.5% of the items | {read:,.0f} | {met:.0%} | {false:.1%} |")
    return [check(f"most often false: {max(*rates, false):.1%}", max(*rates, false) <= 0.1)]


def removals(runs):
    """A user removes found items after seeing the result, a twentieth at a time, and stops if the recall is missed.

    No real user knows the truth like that. The weaker share that the claim then names must hold even so.
    """
    items, missed, false = rare_items(2000, share=0.3, separation=1.5), 0, 0
    for seed in range(runs):
        left, study = items, play(define([FOUND], seed=seed), items)
        found = [label.item_id for label in study.labels() if label.value == "toxic"]
        for gone in [[], *np.array_split(found, 20)[:8]]:
            study.remove_items(gone := set(gone))
            left = [item for item in left if item["id"] not in gone]
            claim, recall = play(study, left).status().contracts["found"].claim, final_shares(study, left)[0]
            if recall < 0.9:
                proved = re.search(r"proved is ([\d.]+)%", claim)
                missed, false = missed + 1, false + (recall < (float(proved[1]) / 100 if proved else 0.9))
                break
    print(f"Of {runs} studies, {missed} were brought below the target, and {false} below the share that was claimed")
    return [check(f"false after removals: {false / runs:.1%}", false <= 0.1 * runs)]


def screening(runs):
    """Abstracts of a systematic review, from no model."""
    with gzip.open(data() / "text" / "screening.csv.gz", "rt", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    items = [{"id": row["id"], "text": row["text"], "truth": LABELS[row["truth"] == "include"]} for row in rows]
    print("| Recall | Items | Read | Recall reached | Broken |\n|" + " --- |" * 5)
    checks = []
    for share, most in MOST_SCREENED.items():
        contracts = [Recall("found", at_least=share, **ON)]
        studies = [play(define(contracts, Learner("learner"), seed), items) for seed in range(max(1, runs // 20))]
        reached = [final_shares(study, items)[0] for study in studies]
        read = fmean(study.status().human_labels for study in studies)
        broken = sum(recall < share for recall in reached)
        print(
            f"| {share} | {len(items):,} | {read:,.0f} | {fmean(reached):.1%} | {broken} of {len(studies)} |",
            flush=True,
        )
        checks.append(check(f"read at {share:.0%}: {read:,.0f}", read <= most))
        # So many would be a surprise if one study in ten were broken, which is what the confidence allows.
        checks.append(check(f"broken at {share:.0%}: {broken}", not is_above(broken, len(studies), 0.1)))
    return checks


def main():
    parts = {"peers": peers, "validity": validity, "removals": removals, "screening": screening}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--runs", type=int, default=100)
    options = parser.parse_args()
    checks = [fine for name in options.parts or parts for fine in parts[name](options.runs)]
    sys.exit(not all(checks))


if __name__ == "__main__":
    main()
