"""Commands that hand over the result: `certificate` and `export`."""

import shlex
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..core.display import only_estimates
from ..core.errors import InputError
from ..core.media import Media
from ..core.words import count
from .options import Command, json_option, names_study, study_argument, study_option
from .output import print_json, say
from .progress import progress_bars
from .status import changed_file, command_line

if TYPE_CHECKING:
    from ..study import Study


@click.command()
@click.option("--out", "-o", type=Path, help="Write it to a .md, .json or .html file.")
@study_argument
@json_option
def certificate(study: "Study", out: Path | None, as_json: bool) -> None:
    """Print what the study claims and what that rests on, as Markdown. Reading it spends nothing."""
    issued = study.certificate()
    writers = {".md": issued.to_markdown, ".json": issued.to_json, ".html": issued.to_html}
    if out:
        if out.suffix.lower() not in writers:
            raise InputError(f"cannot write {out}; name a .md, .json or .html file")
        out.write_text(writers[out.suffix.lower()](), encoding="utf-8")
    if as_json:
        click.echo(issued.to_json().encode())
    else:
        say(f"Wrote {out}." if out else issued.to_markdown())


def _folder_and_study(command: Command) -> Command:
    """Take either or both as arguments, in any order."""

    @click.argument("places", metavar="[FOLDER] [STUDY]", nargs=-1)
    @wraps(command)
    def sorted_out(places: tuple[str, ...], out: Path | None, **options: Any) -> Any:
        studies = [place for place in places if names_study(place) or Path(place).is_file()]
        folders = [Path(place) for place in places if place not in studies] + ([out] if out else [])
        if len(studies) > 1 or len(folders) > 1:
            raise click.UsageError("name one study and one folder at most")
        return command(study=next(iter(studies), None), out=next(iter(folders), Path("out")), **options)

    return sorted_out


@click.command()
@click.option("--out", "-o", type=Path, help="The folder to write to. Default: out.")
@click.option(
    "--format",
    "formats",
    multiple=True,
    metavar="NAME",
    help="Also write the labels as parquet, coco, yolo, doccano or conll; repeatable.",
)
@click.option("--media", type=Path, help="The folder of the images, for coco and yolo. Default: the study file's.")
@_folder_and_study
@study_option
@json_option
def export(study: "Study", out: Path, formats: tuple[str, ...], media: Path | None, as_json: bool) -> None:
    """Write the labels, the certificate and its evidence to a folder.

    Test labels that have been exported cannot certify a later cascade, so settle the models first.
    """
    if media:
        study.media = Media(media)
    with progress_bars(study, "Exporting"):
        written = study.export(out, formats)
    if as_json:
        print_json({"folder": str(written.folder), "files": written.files, "renamed": written.renamed})
        return
    standing = study.status()
    say(f"Wrote {count(standing.items, 'item')} to {written.folder / 'labels.csv'}, beside certificate.html.")
    for name in dict.fromkeys(map(str.lower, formats)):
        if name == "parquet":
            say(f"The same rows are in {written.folder / 'labels.parquet'}.")
        else:
            say(f"The items that have a label are also in {written.folder / name}.")
    for own, new in written.renamed.items():
        say(f"The items' own column {own!r} is named {new!r} there.")
    for name, schema in standing.schemas.items():
        if (pending := schema.unlabelled) and not only_estimates(standing.results_on(name)):
            say(f"Not finished: schema {name} has {count(pending, 'item')} still pending.")
    for result in standing.contracts.values():
        say(f"Contract {result.id}: {result.status}. {result.claim}")
    if changed := changed_file(study):
        say(f"{changed.name} has changed since the last run; the export lacks that until `{command_line('run')}`.")
    say(f"Anyone can recheck it with: labelproof verify {shlex.quote(str(written.folder))}")
