"""What a table's columns appear to hold, judged by their names and first values."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import islice
from statistics import fmean

from ...core.errors import InputError
from ...tables import Table, find_column, no_column, to_number, to_text

SAMPLE = 1000

_IDS = ("id", "item_id", "uid", "uuid", "key")
_TEXTS = ("text", "content", "review", "body", "sentence", "comment", "message", "question", "prompt", "input")
_BARE = ("label", "class", "answer")
_CONFIDENCES = ("confidence", "conf", "score", "probability", "prob")
_TRUTH = re.compile(r"(^|[._ -])(true|truth|gold|human|actual|expected|reference|correct|target)($|[._ -])", re.I)
_PREDICTED = re.compile(r"guess|pred|model|llm|gpt|machine|auto", re.I)
_LABEL = re.compile(r"(?:(.*?)[._ -]+)?(label|class|answer|guess|pred|prediction|predicted)", re.I)
_ENDS_IN_ID = re.compile(r"[._ -](id|n[or]\.?|number)$", re.I)
_REASONING = re.compile(r"reason|explan|rationale|justif", re.I)
_IMAGE = re.compile(r"(?!.*://).+\.(jpe?g|png|webp|gif|bmp|tiff?)", re.I)


class Columns:
    def __init__(self, table: Table) -> None:
        self._source, self._rows = table.name, [row for _, row in islice(table, SAMPLE)]
        if not self._rows:
            raise InputError(f"{table.name} holds no items")
        self.names = list(dict.fromkeys(name for row in self._rows for name in row))
        self.listed = f"{table.name} has the columns: {', '.join(self.names[:40])}"

    def find(self, name: str) -> str:
        if found := find_column(name, self.names):
            return found
        raise InputError(f"{self._source} {no_column(name, self.names)}")

    def id(self) -> str | None:
        """The column `id`, or else one that is named like an id and repeats no value."""
        likely = self._known(_IDS, self.names) + list(filter(_ENDS_IN_ID.search, self.names[:1]))
        return next((name for name in likely if name == "id" or self._is_unique(name)), None)

    def fields(self, taken: Collection[str]) -> dict[str, str]:
        """The likeliest text and image among the other columns. A model's reasoning would give its answer away."""
        free = [name for name in self.names if name not in taken and not _REASONING.search(name)]
        images = list(filter(self._is_image, free))
        words = {name: fmean(len(text.split()) for text in self._texts(name) or [""]) for name in free}
        wordy = sorted((name for name in free if words[name] >= 3), key=words.__getitem__, reverse=True)
        texts = [name for name in self._known(_TEXTS, free) + wordy if name not in images]
        return dict.fromkeys(texts[:1], "text") | dict.fromkeys(images[:1], "image")

    def predictions(self) -> list[str]:
        """The columns of models' labels. Beside one whose name says so, a bare `label` is more likely the truth."""
        found = list(filter(self._is_prediction, self.names))
        return [name for name in found if name.lower() not in _BARE] or found

    def truths(self, taken: Collection[str]) -> list[str]:
        named = (name for name in self.names if _TRUTH.search(name) or name.lower() in _BARE)
        return [name for name in named if name not in taken and self._is_short(name)]

    def confidence_of(self, label: str) -> str | None:
        shared = [""] if _PREDICTED.search(label) and "." not in label else []
        for prefix in (model_of(label), label, *shared):
            for name in self._siblings(prefix, _CONFIDENCES):
                if self._holds_probabilities(name):
                    return name
        return None

    def cost_of(self, label: str) -> str | None:
        model = model_of(label)
        costs = self._siblings(model, ["cost"]) if model else []
        return costs[0] if costs else None

    def mean(self, name: str) -> float:
        return fmean(numbers(self._texts(name)) or [0])

    def _known(self, likely: Sequence[str], among: Sequence[str]) -> list[str]:
        return [found for name in likely if (found := find_column(name, among))]

    def _siblings(self, prefix: str, endings: Sequence[str]) -> list[str]:
        start = re.escape(prefix) + "[._ -]+" if prefix else ""
        return [name for ending in endings for name in self.names if re.fullmatch(start + ending, name, re.I)]

    def _texts(self, name: str) -> list[str]:
        values = (row.get(name) for row in self._rows)
        return [text for value in values if not isinstance(value, bytes | dict) and (text := to_text(value).strip())]

    def _is_unique(self, name: str) -> bool:
        return len(set(self._texts(name))) == len(self._rows)

    def _holds_probabilities(self, name: str) -> bool:
        """A few odd cells must not lose the column: the run names them."""
        texts = self._texts(name)
        probabilities = [number for number in numbers(texts) if 0 <= number <= 1]
        return bool(texts) and len(probabilities) >= 0.8 * len(texts)

    def _is_short(self, name: str) -> bool:
        return bool(texts := self._texts(name)) and max(map(len, texts)) <= 100

    def _is_image(self, name: str) -> bool:
        first = self._rows[0].get(name)
        content = first.get("bytes") if isinstance(first, dict) else first
        if isinstance(content, bytes):
            return True
        texts = self._texts(name)
        return bool(texts) and all(map(_IMAGE.fullmatch, texts))

    def _is_prediction(self, name: str) -> bool:
        """Whether a column is a model's: its name says so, or it has a confidence of its own beside it."""
        if _TRUTH.search(name) or name.lower().endswith(_CONFIDENCES) or not self._is_short(name):
            return False
        if _LABEL.fullmatch(name):
            return bool(_PREDICTED.search(name) or name.lower().endswith(".label") or self.confidence_of(name))
        return bool(re.match(r"(pred|predicted)[._ -]", name, re.I))


def model_of(column: str) -> str:
    """`gpt` for `gpt.label`; nothing for `guess`."""
    if match := _LABEL.fullmatch(column):
        return match[1] or ""
    return column


def numbers(texts: Iterable[str]) -> list[float]:
    """Those of the texts that are numbers."""
    found = []
    for text in texts:
        with suppress(InputError):
            found.append(to_number(text))
    return found
