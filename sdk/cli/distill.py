"""`labelproof distill`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .options import json_option, schema_option, study_argument
from .output import print_json, say

if TYPE_CHECKING:
    from ..study import Study


@click.command()
@click.option("--out", "-o", type=Path, default="distilled.npz", show_default=True, help="Where to store the model.")
@schema_option
@click.option("--feature", "features", multiple=True, help="A field to learn from; repeat it. Default: all text.")
@click.option("--machine", is_flag=True, help="Also learn from certified machine labels.")
@click.option("--learner", is_flag=True, help="Save the cascade's learner as it stands, and train nothing new.")
@study_argument
@json_option
def distill(
    study: "Study",
    out: Path,
    schema: str | None,
    features: tuple[str, ...],
    machine: bool,
    learner: bool,
    as_json: bool,
) -> None:
    """Train a small model on the labels so far, to put first in the cascade."""
    if learner and (features or machine):
        raise click.UsageError("--learner saves the learner as it is, so it takes neither --feature nor --machine")
    if learner:
        source = study.save_learner(out.resolve(), schema=schema)
    else:
        source = study.distill(out.resolve(), schema=schema, features=features, machine=machine)
    card = source.card
    if as_json:
        agreement = {"agreement": card.agreement, "agreement_sample": card.agreement_sample}
        print_json({"path": str(out), "schema": card.schema, "examples": card.examples, **agreement})
        return
    origins = ", ".join(f"{count:,} {origin}" for origin, count in card.examples.items())
    say(f"Wrote {out}, trained on {sum(card.examples.values()):,} labels ({origins}).")
    if card.agreement_sample:
        say(
            f"It would agree with people on about {card.agreement:.0%} of all items. That is a rough estimate from "
            f"held-out labels, worth a random sample of {card.agreement_sample:,}, and no guarantee."
        )
    else:
        say(
            f"It agrees with {card.agreement:.1%} of them when they are held out. They may be harder than most items, "
            "and too few were drawn at random to estimate its agreement on all."
        )
    say("Put it first under `cascade` in the study file, with its path from there, and run the study again:")
    say(f"  - {{kind: distilled, name: {json.dumps(source.name)}, path: {json.dumps(str(out))}}}")
