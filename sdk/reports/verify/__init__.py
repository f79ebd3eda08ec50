"""Rechecking an export, with no database, model or network. It trusts the recorded facts, and nothing derived."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import TypeVar

from cattrs import transform_error

from ... import __version__, contracts, schemas  # noqa: F401  (their kinds must be known before a definition is read)
from ...contracts.base import all_kinds
from ...core.bulk import bulk
from ...core.codec import from_json
from ...core.errors import InputError, NotFoundError
from ...core.evidence import Evidence
from ...core.verification import MOST_SHOWN, Problem, Verification
from ...planning.facts import state_from
from ...planning.journal import Round
from ...planning.rounds import round_key
from ..archive import unpacked
from ..certificate import Certificate
from ..conversions import changed_files
from ..export import CARDS, CERTIFICATE, FILES, LAYOUT
from ..export import fingerprint as fingerprint_of
from ..facts_file import FACTS, read_facts
from ..issue import outcomes
from ..rows import Layout
from .claims import check_certificate, check_documents, is_own_release, sealed_cards
from .draws import check_answers, check_draws
from .labels import LabelFiles
from .reviews import check_reviews
from .twins import check_sharing, unchecked_twins

__all__ = ["Problem", "Verification", "verify"]

T = TypeVar("T")


@bulk()
def verify(folder: str | PathLike[str], fingerprint: str | None = None) -> Verification:
    """Redraw an export's samples, recompute its tests and intervals, and compare its labels and its certificate.

    `folder` may also be a ZIP file of one. An export that was forged whole agrees with itself; the `fingerprint`
    that its maker published rules that out.
    """
    with unpacked(Path(folder)) as path:
        return _verify(path, fingerprint)


def _verify(path: Path, fingerprint: str | None) -> Verification:
    if not any((path / name).is_file() for name in FILES):
        raise NotFoundError(f"there is no export in {path}; name the folder that holds {CERTIFICATE}")
    if missing := [name for name in FILES if not (path / name).is_file()]:
        absent = (Problem("file", f"{name} is missing: the export is unfinished or incomplete") for name in missing)
        return Verification(ok=False, problems=tuple(absent))
    try:
        certificate = _read(CERTIFICATE, lambda: from_json((path / CERTIFICATE).read_bytes(), Certificate))
        evidence = _read(FACTS, lambda: read_facts(path))
        layout = _read(LAYOUT, lambda: from_json((path / LAYOUT).read_bytes(), Layout))
    except InputError as error:
        return Verification(ok=False, problems=(Problem("file", str(error)),))
    found = fingerprint_of(path)
    claims: dict[str, str] = {}
    problems = _abridged(_problems(path, certificate, evidence, layout, claims))
    if found != certificate.fingerprint:
        problems += (Problem("file", "the files in evidence/ are not those that the certificate was issued for"),)
    if fingerprint is not None and fingerprint.strip().lower() != found:
        problems += (Problem("file", f"this is not the export that was published: its fingerprint is {found}"),)
    return Verification(
        ok=not problems,
        problems=problems,
        checked=() if problems else tuple(_checked(certificate, claims)),
        notes=tuple(_notes(path, certificate, evidence, claims, bool(problems))),
        fingerprint=found,
    )


def _read(name: str, read: Callable[[], T]) -> T:
    try:
        return read()
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, InputError, ExceptionGroup) as error:
        cause = transform_error(error)[0] if isinstance(error, ExceptionGroup) else error
        raise InputError(f"{name} cannot be read: {cause}") from error


def _problems(
    folder: Path, certificate: Certificate, evidence: Evidence, layout: Layout, claims: dict[str, str]
) -> Iterator[Problem]:
    """It fills `claims` with each contract's claim, as this release words it."""
    for schema in evidence.schemas:
        yield from _guarded(FACTS, check_sharing(evidence, schema))
        yield from _guarded(FACTS, _check_history(evidence, schema, certificate))
    yield from _guarded("the export", _check_results(folder, certificate, evidence, layout, claims))
    yield from _guarded(CERTIFICATE, check_documents(folder, certificate, layout))


def _check_history(evidence: Evidence, schema: str, certificate: Certificate) -> Iterator[Problem]:
    state = state_from(evidence, schema)
    journal = state.journal
    current = len(journal) - len(journal.round)
    if journal.all(Round)[-1].key != round_key(state):
        current, changed = len(journal), "target, confidence, schema or source"
        yield Problem("contract", f"a {changed} for {schema} was changed after the test")
    yield from check_draws(evidence, schema, journal)
    yield from check_answers(evidence, schema, current)
    yield from check_reviews(evidence, schema, journal, current)
    for kind in all_kinds():
        yield from _guarded(FACTS, kind.recheck(evidence, schema, current))
    listed = len(certificate.schemas[schema].looks)
    if listed != (recorded := sum(1 for kind in all_kinds() for _ in kind.looks(state))):
        counts = f"the certificate lists {listed} for {schema}, and the evidence has {recorded}"
        yield Problem("look", f"a look was removed from one of the histories: {counts}")


def _check_results(
    folder: Path, certificate: Certificate, evidence: Evidence, layout: Layout, claims: dict[str, str]
) -> Iterator[Problem]:
    found = outcomes(evidence)
    claims |= {r.id: r.claim for outcome in found.values() for r in outcome.decision.results if r.status == "met"}
    if layout != Layout.of(evidence.definition.schemas, layout.own):
        yield Problem("file", f"{LAYOUT} gives columns other names than an export does")
    yield from (Problem("label", f"{name} is missing or was changed") for name in changed_files(folder, layout))
    files = LabelFiles(folder, evidence, layout, found)
    yield from _guarded("a file of labels", files.check())
    yield from check_certificate(certificate, evidence, found, files.recert)


def _guarded(what: str, problems: Iterable[Problem]) -> Iterator[Problem]:
    """Damaged files can break a check in any way at all, and that too is a finding."""
    try:
        yield from problems
    except Exception as error:
        yield Problem("file", f"{what} is damaged or contradicts itself ({type(error).__name__}: {error!s:.200})")


def _abridged(problems: Iterable[Problem]) -> tuple[Problem, ...]:
    counts, shown = Counter[str](), list[Problem]()
    for problem in problems:
        counts[problem.cause] += 1
        if counts[problem.cause] <= MOST_SHOWN:
            shown.append(problem)
    causes = list(dict.fromkeys(problem.cause for problem in shown))
    shown += [
        Problem(cause, f"and {counts[cause] - MOST_SHOWN:,} more") for cause in causes if counts[cause] > MOST_SHOWN
    ]
    return tuple(sorted(shown, key=lambda problem: causes.index(problem.cause)))


def _checked(certificate: Certificate, claims: dict[str, str]) -> Iterator[str]:
    yield f"{certificate.items:,} items and their labels, in both files"
    for result in certificate.contracts.values():
        yield f"{result.id} ({result.status}): {claims.get(result.id, result.claim)}"


def _notes(
    folder: Path, certificate: Certificate, evidence: Evidence, claims: dict[str, str], failed: bool
) -> Iterator[str]:
    if failed and not is_own_release(certificate):
        yield f"It says that {certificate.software} wrote it; this is {__version__}. Check it with that release too."
    if failed:
        return
    if not is_own_release(certificate):
        yield (
            f"It says that {certificate.software} wrote it; this is {__version__}. The labels, tests and claims were "
            "rechecked, and the pages state those claims. The pages' other text and the descriptive figures, such as "
            "recall and the charts, are that release's own and were not checked."
        )
    for result in certificate.contracts.values():
        if claims.get(result.id, result.claim) != result.claim:
            yield f"That release worded the claim of {result.id} otherwise. Rely on the sentence above."
    yield from unchecked_twins(evidence)
    if not sealed_cards(folder) and any((folder / name).exists() for name in CARDS):
        yield "The dataset card was edited or is not the export's, and was not checked."
    elif sealed_cards(folder) and not is_own_release(certificate):
        yield "The dataset card is that release's own, and was not checked."
    for schema in evidence.definition.schemas:
        if schema.client_loss:
            yield f"The losses for {schema.name} came from the user's own code, and are taken as recorded."
        if certificate.schemas[schema.name].declared:
            yield f"The user drew the sample for {schema.name}, so it cannot be redrawn from the seed."
