"""The examples of the README and the docs run, their links lead somewhere, and the reference is whole."""

import csv
import re
from importlib import import_module
from pathlib import Path

import attrs
import pytest

import labelproof
from labelproof import sources
from labelproof.cli import COMMANDS, main
from labelproof.files.study_file import read_study_file
from tests.docs_model import model_for
from tests.studies import make_items
from tests.topics import make_texts

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^(<!-- not run: .*-->\n)?```python\n((?s:.*?))^```", re.MULTILINE)
SLOW = ("llm.md", "extraction.md", "no-model.md", "production.md", "team.md")
WITH_EXAMPLES = [
    pytest.param(page, marks=[pytest.mark.slow] if page.name in SLOW else [])
    for page in PAGES
    if BLOCK.search(page.read_text())
]
ITEMS = [item | {"language": "en" if number % 3 else "de"} for number, item in enumerate(make_items(2000))]
TICKETS = make_texts(800, clear=0.75)


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch, chat_server):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_BASE_URL", chat_server.url)
    chat_server.reply = model_for(ITEMS)
    for name, items in (("reviews.csv", ITEMS), ("tickets.csv", TICKETS)):
        with open(name, "w", newline="") as file:
            writer = csv.DictWriter(file, items[0])
            writer.writeheader()
            writer.writerows(items)
    truth = {item["text"]: item["truth"] for item in ITEMS + TICKETS}
    namespace = {"__name__": "docs", "ask": lambda item: truth[item["text"]]}
    for not_run, source in BLOCK.findall(page.read_text()):
        code = compile(source, str(page), "exec")
        if not not_run:
            exec(code, namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_links_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"]({page.relative_to(ROOT)}" not in readme] == []


def test_the_whole_study_files_can_be_read(tmp_path):
    blocks = [block for page in PAGES for block in re.findall(r"```yaml\n(items:.*?)```", page.read_text(), re.DOTALL)]
    assert blocks
    for block in blocks:
        (tmp_path / "study.yaml").write_text(block)
        assert read_study_file(tmp_path / "study.yaml").contracts


def test_the_reference_has_every_public_name_and_command(capsys):
    def unlisted(names, page):
        text = (ROOT / "docs" / page).read_text()
        return [name for name in names if not re.search(rf"[`.]{name}\b", text)]

    methods = [name for name in vars(labelproof.Study) if not name.startswith("_")]
    assert unlisted([*labelproof.__all__, *methods], "api.md") == []
    main(["--help"])
    commands = re.findall(r"^  ([a-z-]+)  ", capsys.readouterr().out, re.MULTILINE)
    assert "run" in commands
    assert unlisted(commands, "cli.md") == []


def test_the_reference_has_every_option_and_flag():
    reference = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    public = [getattr(module, name) for module in (labelproof, sources) for name in module.__all__]
    records = [each for each in public if isinstance(each, type) and attrs.has(each)]
    options = {field.alias for record in records for field in attrs.fields(record) if field.init}
    options -= {"folder", "tick"}  # a study file and the store set these
    assert {name for name in options if not re.search(rf"[`(\[ ]{name}[`=:,)]", reference)} == set()

    targets = [target.split(":") for group in COMMANDS.values() for target, _ in group.values()]
    commands = [getattr(import_module(f"labelproof.cli.{module}"), name) for module, name in targets]
    commands += [child for command in commands for child in getattr(command, "commands", {}).values()]
    flags = {(each.secondary_opts or each.opts)[0] for command in commands for each in command.params}
    flags = {flag for flag in flags if flag.startswith("--")}
    assert "--pilot" in flags
    assert {flag for flag in flags if not re.search(rf"{flag}\b", reference)} == set()
