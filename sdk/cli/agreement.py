"""`labelproof agreement`."""

import click

from ..reports.agreement import SchemaAgreement
from ..stats import Comparison
from ..study import Study
from .options import json_option, study_argument
from .output import print_json, print_table, say


@click.command()
@study_argument
@json_option
def agreement(study: Study, as_json: bool) -> None:
    """Compare people with each other, and the machine with them, by each schema's loss."""
    reports = study.agreement()
    if as_json:
        print_json(reports)
        return
    for name, report in reports.items():
        _print(name, report)


def _print(name: str, report: SchemaAgreement) -> None:
    say(f"{name}: Krippendorff's alpha {'is not defined' if report.alpha is None else format(report.alpha, '.3f')}\n")
    pairs = {
        "people with each other": report.people,
        "machine with people": report.machine,
        "machine, on the shared items": report.machine_on_shared,
    }
    print_table(("", "items", "agree", "mean loss"), [(title, *_cells(pair)) for title, pair in pairs.items()])
    if report.annotators:
        say()
        print_table(
            ("annotator", "labels", "shared", "with people", "loss", "with machine", "loss"),
            [
                (a.person, f"{a.labels:,}", *_cells(a.with_people), *_cells(a.with_machine)[1:])
                for a in report.annotators
            ],
        )
    for note in report.notes:
        say(f"\n{note}")
    say()


def _cells(pair: Comparison) -> tuple[str, str, str]:
    return (f"{pair.items:,}", f"{pair.agreement:.1%}", f"{pair.loss:.3f}") if pair.items else ("0", "-", "-")
