"""What the records of `recall` and `precision` have in common."""

from collections.abc import Iterable
from typing import ClassVar

from attrs import field, frozen

from ...core.definition import Contract, Definition, Schema, Value, insist
from ...core.errors import InputError
from ...schemas import MultiChoice, plain


def _as_text(label: str | float) -> str:
    return label if isinstance(label, str) else f"{label:g}"


@frozen
class LabelContract(Contract):
    """A claim about the items that have one label. On a scale, an item has it at that point or above."""

    accepts: ClassVar[bool] = True
    gates: ClassVar[bool] = True

    label: str = field(kw_only=True, converter=_as_text)
    at_least: float = field(kw_only=True)

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        insist(0 < self.at_least < 1, f"contract {self.id!r}: at_least must lie between 0 and 1, such as 0.9 for 90%")

    def has_label(self, schema: Schema, value: Value) -> bool:
        family = plain(schema)
        if isinstance(family, MultiChoice):
            return self.label in value
        if family.span is None:
            return bool(value == self.label)
        point = family.parse(self.label)
        if family.classes:
            return family.classes.index(value) >= family.classes.index(point)
        return family.score(value) >= family.score(point)

    def label_text(self, schema: Schema) -> str:
        return f"{self.label} or more" if schema.span else repr(self.label)

    def ranked_labels(self, schema: Schema) -> tuple[str, ...]:
        return tuple(label for label in schema.classes if self.has_label(schema, label))

    def problems(self, schema: Schema, definition: Definition) -> Iterable[str]:
        yield from self._label_problems(plain(schema))
        if not definition.humans.fill_in:
            yield "its claim is about the final labels, so people must label the rest, and humans.fill_in is off"
        for other in definition.contracts_on(schema.name):
            if getattr(other, "late_items", None) == "monitor":
                yield (
                    f"{other.id!r} monitors a stream, which cannot wait for people to read. Set its late_items to "
                    "test, which proves both contracts on each batch of new items, or drop this contract"
                )

    def _label_problems(self, schema: Schema) -> Iterable[str]:
        labels = schema.labels if isinstance(schema, MultiChoice) else schema.classes
        if schema.span:
            try:
                schema.parse(self.label)
            except InputError as error:
                yield f"label must be a point of the scale: {error}"
        elif not labels:
            yield f"it needs one of N labels, several of N or a scale, and schema {schema.name!r} is none of them"
        elif self.label not in labels:
            yield f"schema {schema.name!r} has no label {self.label!r}; it has: {', '.join(labels)}"
