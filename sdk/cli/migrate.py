"""`labelproof migrate-config`."""

from pathlib import Path

import click

from ..core.errors import ConflictError, DefinitionError
from ..core.words import count
from ..files.potato import migrate
from ..files.study_file import read_study_file
from .options import DEFAULT_STUDY, json_option
from .output import print_json, say


@click.command()
@click.argument("config", type=Path)
@click.option("--out", "-o", type=Path, default=DEFAULT_STUDY, show_default=True, help="The study file to write.")
@click.option("--force", is_flag=True, help="Replace the study file if it exists.")
@json_option
def migrate_config(config: Path, out: Path, force: bool, as_json: bool) -> None:
    """Write a study file from the Potato config CONFIG, with a note for each key that has no equivalent."""
    migration = migrate(config, out.parent)
    if out.exists() and (out.samefile(config) or not force):
        raise ConflictError(f"{out} exists, so it was kept; name another file with --out, or replace it with --force")
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(migration.text, "utf-8")
    try:
        read_study_file(out)
    except DefinitionError as error:
        raise DefinitionError(f"{out} was written, but needs fixing: {error}") from error
    if as_json:
        print_json({"path": str(out), "notes": migration.notes})
    else:
        say("\n  ".join([f"Wrote {out}, with {count(len(migration.notes), 'note')}.", *migration.notes]))
