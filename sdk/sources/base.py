"""What the built-in sources share: a name, the schemas that they answer, and checks of what a model gave."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import reduce
from hashlib import file_digest
from importlib import import_module
from pathlib import Path
from runpy import run_path
from typing import Any, ClassVar

from attrs import field, frozen

from ..core.definition import Schema, Tier, check_figures, insist
from ..core.digest import digest
from ..core.errors import DefinitionError, InputError
from ..core.identity import identity
from ..schemas import plain
from ..tables import to_number


def names(given: str | Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def _is_name(_source: object, _field: object, name: Any) -> None:
    insist(isinstance(name, str) and name.strip(), f"a source's first argument is its name, not {name!r:.60}")


def _check_numeric_options(source: object, _field: object, name: str) -> None:
    check_figures(source, f"source {name!r}: ")


@frozen(eq=False)
class Named:
    kind: ClassVar[str]

    name: str = field(validator=[_is_name, _check_numeric_options])
    schemas: tuple[str, ...] = field(default=(), converter=names, kw_only=True)
    """The schemas that it answers. By default, all that it can."""

    def _insist(self, condition: object, problem: str) -> None:
        insist(condition, f"source {self.name!r}: {problem}")

    def _at_least(self, least: float, *options: str) -> None:
        for option in options:
            value = getattr(self, option)
            self._insist(value is None or value >= least, f"{option} must be at least {least}, not {value!r}")

    def _among(self, own: Iterable[str], fields: Collection[str]) -> None:
        for name in own:
            self._insist(name in fields, f"{name!r} is not among the study's fields ({', '.join(fields)})")

    def _answers(self, schema: Schema, able: bool = True) -> bool:
        self._insist(able or schema.name not in self.schemas, f"it cannot answer the {schema.kind} {schema.name!r}")
        return able and (not self.schemas or schema.name in self.schemas)

    def _tier(self, schema: Schema, *settings: object, **rest: Any) -> Tier:
        version = digest(self.kind, identity(plain(schema)), settings)
        return Tier(name=self.name, kind=self.kind, version=version, **rest)


def probability(raw: object, what: str = "confidence") -> float:
    """A number from 0 to 1, as a model or a spreadsheet gives it. Raises InputError."""
    if raw is None or raw == "":
        raise InputError(f"the {what} is blank or NaN; it must be a number from 0 to 1")
    try:
        value = float(raw) if isinstance(raw, bool) else to_number(raw.item() if hasattr(raw, "item") else raw)
    except (InputError, TypeError):
        raise InputError(f"the {what} {raw!r:.40} is not a number from 0 to 1") from None
    if not 0 <= value <= 1 + 1e-6:  # a float32 softmax can overshoot
        hint = f"; write a percentage as {value:g}% or {value / 100:g}" if 1 < value <= 100 else ""
        raise InputError(f"the {what} {value:g} is not from 0 to 1{hint}")
    return min(value, 1.0)


def distribution(raw: object, schema: Schema) -> dict[str, float]:
    """Probabilities by class, under the schema's spelling. Raises InputError."""
    if not isinstance(raw, Mapping) or not schema.classes:
        raise InputError("probabilities are a mapping of labels to numbers, for schemas with one of N labels")
    shares = {schema.parse(label): probability(p, f"probability of {label!r}") for label, p in raw.items()}
    total = sum(shares.values())
    if total > 1.01 + 0.005 * len(shares):  # more than rounding to two digits explains
        raise InputError(f"the probabilities add up to {total:g}, which is more than 1")
    return {label: share / total for label, share in shares.items()} if total > 1 else shares


def file_identity(path: Path) -> str | None:
    """A digest of a file's content, or of the files in a folder; None if there is none."""
    digests = []
    for file in filter(Path.is_file, sorted(path.iterdir()) if path.is_dir() else [path]):
        with suppress(OSError), file.open("rb") as content:
            digests.append(file_digest(content, "sha256").hexdigest())
    return digest(digests) if digests else None


def load(reference: str, folder: Path) -> Any:
    """What `package.module:name` or `file.py:name` names. A file in `folder` comes before an installed module."""
    module, _, name = reference.rpartition(":")
    insist(module and name, f"{reference!r} must be written as file.py:name or module:name")
    file = folder / (module if module.endswith(".py") else f"{module}.py")
    try:
        namespace = run_path(str(file)) if file.exists() or module.endswith(".py") else vars(import_module(module))
        first, *rest = name.split(".")
        return reduce(getattr, rest, namespace[first])
    except Exception as error:
        raise DefinitionError(f"cannot load {reference!r}: {type(error).__name__}: {error}") from error
