"""The people of a study."""

from collections.abc import Mapping
from unicodedata import normalize

import orjson
from attrs import evolve
from sqlalchemy import bindparam, select, update

from ..core.errors import InputError
from ..core.records import Annotator
from .ledger import Ledger, dumps, mine
from .tables import annotators

MOST_NAME = 200
MOST_REPLY = 2000

_NAMES = select(annotators.c.name).where(mine(annotators))
_ONE = update(annotators).where(mine(annotators), annotators.c.name == bindparam("who"))
_CREDIT = _ONE.values(labels=annotators.c.labels + bindparam("more"))


def check_name(name: str) -> None:
    if not isinstance(name, str) or not name.strip() or len(name) > MOST_NAME or not name.isprintable():
        raise InputError(f"an annotator's name is printable text of 1 to {MOST_NAME} characters, not {name!r:.80}")


class Roster:
    """One person has one name, however it is typed: `Kim` and ` kim` could otherwise label an item twice."""

    def __init__(self, ledger: Ledger) -> None:
        self._spellings = {name_key(name): name for name in names(ledger)}

    def name(self, given: str) -> str:
        check_name(given)
        return self._spellings.setdefault(name_key(given), given.strip())

    def everyone(self) -> set[str]:
        return set(self._spellings.values())


def name_key(name: str) -> str:
    """The same for every spelling of a name."""
    return " ".join(normalize("NFC", name).casefold().split())


def names(ledger: Ledger) -> set[str]:
    return {name for (name,) in ledger.run_plainly(_NAMES)}


def list_annotators(ledger: Ledger) -> list[Annotator]:
    rows = ledger.run(select(annotators).where(mine(annotators)))
    return sorted((Annotator(row.name, orjson.loads(row.profile), row.labels) for row in rows), key=lambda a: a.name)


def credit(ledger: Ledger, labels: Mapping[str, int]) -> None:
    for name, count in labels.items():
        if not ledger.run_plainly(_CREDIT, who=name, more=count).rowcount:
            ledger.insert(annotators, "name profile labels", [(name, "{}", count)])


def update_annotator(ledger: Ledger, person: Annotator) -> None:
    """Add a person, or add to their answers to the study's questions."""
    person = evolve(person, name=Roster(ledger).name(person.name))
    options = {question.name: question.options for question in ledger.definition.humans.questions}
    for question, reply in person.profile.items():
        if options.get(question) and reply not in options[question]:
            raise InputError(f"{person.name}: {question} must be one of {', '.join(options[question])}, not {reply!r}")
        if max(len(question), len(reply)) > MOST_REPLY:
            raise InputError(f"{person.name}: an answer to a question has at most {MOST_REPLY:,} characters")
    credit(ledger, {person.name: 0})
    before = next(known.profile for known in list_annotators(ledger) if known.name == person.name)
    if before | person.profile != before:
        ledger.run(_ONE, who=person.name, profile=dumps(before | person.profile))
        ledger.tick()
        ledger.head.mark_due()
