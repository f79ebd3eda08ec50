"""The text of a first study file, and an account of what was guessed."""

from collections import Counter
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from attrs import frozen

from ...core.errors import InputError
from ...core.media import path_from
from ...core.words import listed
from ...schemas.labels import fold
from ...tables import Table, to_number, to_text
from .columns import Columns, model_of, numbers
from .rare import proposal, proposal_notes, rare_labels
from .yaml_text import flow, list_entry

MOST_LABELS = 2000
RECALL = 0.9

_KINDS_OF_SHAPES = {
    "coco": "regions",
    "coco-polygons": "regions",
    "yolo": "regions",
    "doccano": "spans",
    "conll": "spans",
}
_NO_ANSWER = ("invalid", "error", "abstain", "refused", "unparsed", "unparseable")


@frozen(kw_only=True)
class Wishes:
    """What the user said. Whatever is left out is guessed."""

    id: str | None = None
    texts: Sequence[str] = ()
    images: Sequence[str] = ()
    predictions: Sequence[str] = ()
    confidences: Sequence[str] = ()
    only: Sequence[str] = ()
    """The recorded sources to keep, in this order."""
    labels: Sequence[str] = ()
    schema: str = "label"
    error: float = 0.05
    over: str = "accepted"
    find: str | None = None
    """A label whose items are to be found. A recall contract then takes the place of the bound on errors."""
    model: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    learner: bool = True
    budget: int | None = None
    seed: int | None = None


@frozen
class Starter:
    """A study file's text, and what was guessed for it."""

    text: str
    notes: list[str]


def draft_study(data: Path, folder: Path, wishes: Wishes, **read_options: Any) -> Starter:
    """A study file to be saved in `folder`. Raises InputError with the option that would settle what is unclear."""
    named = [*filter(None, [wishes.id]), *wishes.texts, *wishes.images, *wishes.predictions, *wishes.confidences]
    table = Table(data, expect=(*named, "id", "text"), **read_options)
    columns = Columns(table)
    recorded = _recorded(columns, wishes)
    id = columns.find(wishes.id) if wishes.id else columns.id()
    fields = {columns.find(name): "text" for name in wishes.texts}
    fields |= {columns.find(name): "image" for name in wishes.images}
    taken = {id or "", *fields, *(source["label"] for source in recorded)}
    truths = columns.truths(taken)
    fields = fields or columns.fields({*taken, *truths, *columns.predictions()})
    if wishes.model and not fields:
        raise InputError(f"say which column the model should read with --text or --image; {columns.listed}")
    has_regions = _KINDS_OF_SHAPES.get(table.format) == "regions"
    can_learn = wishes.learner and bool(fields) and table.format not in _KINDS_OF_SHAPES
    if not (wishes.model or recorded or has_regions or (can_learn and wishes.labels)):
        raise InputError(
            f"found no model's predictions; {columns.listed}\n"
            "If it holds some, name their columns: --label COLUMN --confidence COLUMN\n"
            "Or have an LLM label it: --model NAME --labels a,b [--base-url URL]\n"
            "Or start with no model, and learn from people's labels: --labels a,b [--text COLUMN]"
        )
    values = _values(table, [source["label"] for source in recorded] + truths[:1])
    true_labels = [*wishes.labels, *(values[truths[0]] if truths else ())]
    _set_abstentions(recorded, values, true_labels)
    schema, schema_note = _schema_of_shapes(table, wishes) or _schema(wishes, values, truths)
    sources = [_detector(wishes)] if has_regions else [*recorded, *_llm(wishes, recorded)]
    learner, learner_notes = _learner(sources, fields) if can_learn and schema["kind"] == "choice" else ([], [])
    items = _given(path=_listed_path(folder, data), id=id) | read_options
    rare = [] if wishes.find else rare_labels(schema, list(values.values()))
    notes = [*_explain(id, fields, sources, truths), *learner_notes, schema_note, *proposal_notes(rare)]
    contract, claim = _contract(wishes, schema)
    contracts = f"# With probability `confidence`, {claim}.\ncontracts:\n{list_entry(contract)}"
    text = _compose(items, fields, schema, [*sources, *learner], contracts + proposal(wishes.schema, rare), wishes)
    return Starter(text, [*notes, _contract_note(wishes)])


def _listed_path(folder: Path, data: Path) -> str:
    """An absolute path to somewhere else stays absolute."""
    if data.is_absolute() and not data.is_relative_to(folder.absolute()):
        return data.as_posix()
    return path_from(folder.resolve(), data.resolve())


def _set_abstentions(recorded: list[dict[str, Any]], values: dict[str, Counter[str]], true_labels: list[str]) -> None:
    """Take words such as "error" out of a model's values, where the true labels are known and do not include them."""
    if not true_labels:
        return
    no_answer = set(_NO_ANSWER) - set(map(fold, true_labels))
    for source in recorded:
        said = values[source["label"]]
        if abstentions := [text for text in said if fold(text) in no_answer]:
            source["abstain"] = abstentions
            for text in abstentions:
                del said[text]


def _recorded(columns: Columns, wishes: Wishes) -> list[dict[str, Any]]:
    """The recorded sources, cheapest first where the file has their costs."""
    labels = [columns.find(name) for name in wishes.predictions] or columns.predictions()
    if wishes.confidences and len(wishes.confidences) != len(labels):
        raise InputError("give one --confidence for each --label, or none")
    sources: dict[str, dict[str, Any]] = {}
    for index, label in enumerate(labels):
        confidence = columns.find(wishes.confidences[index]) if wishes.confidences else columns.confidence_of(label)
        name = label if model_of(label) in ("", *sources) else model_of(label)
        sources[name] = _given(
            kind="recorded", name=name, label=label, confidence=confidence, cost=columns.cost_of(label)
        )
    if unknown := [name for name in wishes.only if name not in sources]:
        raise InputError(f"there is no recorded source {unknown[0]!r}; the file has: {', '.join(sources) or 'none'}")
    chosen = [sources[name] for name in wishes.only or sources]
    if not (wishes.predictions or wishes.only) and all("cost" in source for source in chosen):
        chosen.sort(key=lambda source: columns.mean(source["cost"]))
    return chosen


def _llm(wishes: Wishes, recorded: list[dict[str, Any]]) -> list[dict[str, Any]]:
    if not wishes.model:
        return []
    is_taken = any(source["name"] == wishes.model for source in recorded)
    name = f"{wishes.model}-llm" if is_taken else wishes.model
    return [_given(kind="llm", name=name, model=wishes.model, base_url=wishes.base_url, api_key_env=wishes.api_key_env)]


def _learner(sources: list[dict[str, Any]], fields: dict[str, str]) -> tuple[list[dict[str, Any]], list[str]]:
    """A learner to go last, and a note on it. A study that has a model is not made to depend on a missing extra."""
    if sources and "text" not in fields.values():
        return [], []
    install = "pip install 'labelproof[learn]'"
    is_installed = all(map(find_spec, ("sklearn", "onnxruntime", "tokenizers", "huggingface_hub")))
    if sources and not is_installed:
        return [], [f"A source of the kind learner would save human labels. It needs: {install}"]
    name = "learner" if all(source["name"] != "learner" for source in sources) else "study-learner"
    note = f"Source {name}: learns from people's labels, and downloads a small embedding model at its first run"
    note += " (--no-learner leaves it out)." if sources else "." if is_installed else f". It needs: {install}"
    return [{"kind": "learner", "name": name}], [note]


def _detector(wishes: Wishes) -> dict[str, Any]:
    """LLMs draw no boxes, so here the model is a detector's weights."""
    return _given(kind="detector", name="detector", weights=wishes.model)


def _given(**keys: str | None) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value}


def _values(table: Table, names: list[str]) -> dict[str, Counter[str]]:
    """How often each value stands in these columns, over the whole table."""
    seen = {name: Counter[str]() for name in names}
    for _, row in table if names else ():
        for name, values in seen.items():
            if len(values) <= MOST_LABELS and (text := to_text(row.get(name)).strip()):
                values[text] += 1
    return seen


def _schema_of_shapes(table: Table, wishes: Wishes) -> tuple[dict[str, Any], str] | None:
    """The schema for a file in another annotation tool's format, and a note on it."""
    if (kind := _KINDS_OF_SHAPES.get(table.format)) is None:
        return None
    labels = list(wishes.labels) or sorted({shape["label"] for _, row in table for shape in row["label"] or ()})
    if not labels:
        raise InputError(f"{table.name} has no {kind} yet; list the labels with --labels")
    note = f"Labels: {kind} of {listed(labels, 20)}. If people made the file's own, store them with `import-labels`."
    return {"kind": kind, "name": wishes.schema, "labels": labels}, note


def _schema(wishes: Wishes, values: dict[str, Counter[str]], truths: list[str]) -> tuple[dict[str, Any], str]:
    """The schema and a note on it. A column of true labels adds those that no model gave."""
    if wishes.labels:
        return {"kind": "choice", "name": wishes.schema, "labels": list(wishes.labels)}, "Labels: as given."
    said = {fold(text) for name in values if name not in truths for text in values[name]}
    values = {name: own for name, own in values.items() if not said or said & set(map(fold, own))}
    labels = _commonest_spellings(sum(values.values(), Counter[str]()))
    origin, amounts = listed(values, 3), numbers(labels)
    numeric = len(amounts) == len(labels)
    if numeric and len(labels) > 10 and not all(amount.is_integer() for amount in amounts):
        low, high = min(amounts), max(amounts)
        note = f"Labels: numbers from {low:g} to {high:g}, as in {origin}. Check the range."
        return {"kind": "number", "name": wishes.schema, "min": low, "max": high}, note
    if not 2 <= len(labels) <= MOST_LABELS:
        too = "too many" if len(labels) > 1 else "too few"
        found = f"{origin} has {too} different values; " if origin else ""
        raise InputError(f"{found}list the labels with --labels, as in --labels positive,negative")
    labels = sorted(labels, key=to_number) if numeric else labels
    note = f"Labels: {listed(labels, 20)}, as in {origin}. Add any that are missing."
    return {"kind": "choice", "name": wishes.schema, "labels": labels}, note


def _commonest_spellings(counts: Counter[str]) -> list[str]:
    spellings: dict[str, str] = {}
    for text, _ in counts.most_common():
        spellings.setdefault(fold(text), text)
    return sorted(spellings.values())


def _explain(id: str | None, fields: dict[str, str], sources: list[dict[str, Any]], truths: list[str]) -> list[str]:
    notes = [f"Ids: the column {id}." if id else "Ids: made from each item's content (--id names a column)."]
    shown = ", ".join(f"{name} ({kind})" for name, kind in fields.items())
    notes.append(f"People and models see: {shown or 'only the id (--text or --image names a column)'}.")
    for source in sources:
        if source["kind"] == "llm":
            notes.append(f"Source {source['name']}: an LLM. `labelproof plan` shows its prompt and cost.")
        elif source["kind"] == "detector":
            notes.append("Source detector: ultralytics, with the weights of --model. Check its `classes`.")
        elif "confidence" in source:
            notes.append(
                f"Source {source['name']}: a model's labels in {source['label']}, with {source['confidence']}."
            )
        else:
            notes.append(
                f"Source {source['name']}: a model's labels in {source['label']}. With no column of confidences from "
                "0 to 1 (--confidence), its labels can only be accepted all together."
            )
    if blanks := sorted({text for source in sources for text in source.get("abstain", ())}):
        notes.append(f"Taken to mean that a model gave no answer: {', '.join(blanks)}.")
    if len(sources) > 2:
        notes.append("Sources are asked in this order. --source NAME, repeated, keeps only those that you name.")
    if truths:
        notes.append(f"Neither a source nor shown to anyone, as it may hold true labels: {', '.join(truths)}.")
    return notes


def _contract(wishes: Wishes, schema: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """The contract, and its claim in terms of its keys, which stays true when they are edited."""
    if wishes.find is None:
        entry = {"id": "accuracy", "kind": "selective_risk", "schema": wishes.schema, "error": wishes.error}
        claim = "at most `error` of the labels are wrong: of the `accepted` machine labels, or of the `dataset`"
        return entry | {"over": wishes.over, "confidence": 0.9}, claim
    labels = {fold(label): label for label in schema["labels"]} if schema["kind"] == "choice" else {}
    if (label := labels.get(fold(wishes.find))) is None:
        known = listed(labels.values(), 20) or "none that it can look for"
        raise InputError(f"--find names {wishes.find!r}, which is not a label; the study has: {known}")
    entry = {"id": f"{label}-recall", "kind": "recall", "schema": wishes.schema, "label": label}
    return entry | {"at_least": RECALL, "confidence": 0.9}, "the share `at_least` of the items of `label` are found"


def _contract_note(wishes: Wishes) -> str:
    if wishes.find is not None:
        return f"Contract: at least {RECALL:.0%} of the items that are {wishes.find} are found."
    share = f"Contract: at most {100 * wishes.error:g}% of"
    if wishes.over == "dataset":
        return f"{share} all final labels are wrong (--error)."
    return f"{share} the accepted machine labels are wrong (--error). To count all final labels: --over dataset"


def _compose(
    items: dict[str, Any],
    fields: dict[str, str],
    schema: dict[str, Any],
    sources: list[dict[str, Any]],
    contracts: str,
    wishes: Wishes,
) -> str:
    parts = [
        "items:\n" + list_entry(items),
        "# All that models and people see of an item.\nfields: " + flow(fields),
        "schemas:\n" + list_entry(schema),
        "# Cheapest first. A later source is asked only about the items that reach it.\ncascade:\n"
        + "\n".join(map(list_entry, sources)),
        contracts,
        "# budgets: {human_labels: 500}" if wishes.budget is None else f"budgets: {{human_labels: {wishes.budget}}}",
        *([] if wishes.seed is None else [f"seed: {wishes.seed}"]),
    ]
    return "\n\n".join(parts) + "\n"
