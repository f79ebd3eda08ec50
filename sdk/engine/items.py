"""Items: adding, editing and removing them, and reading them back."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

import numpy as np
import orjson
from sqlalchemy import ColumnElement, CursorResult, bindparam, func, select, text, update

from ..core.bulk import bulk
from ..core.errors import DefinitionError, InputError, NotFoundError
from ..core.evidence import ItemHistory
from ..core.packed import packed
from ..core.records import Added, ItemBatch, OutsideLabel, UnusedLabels
from ..core.words import count
from ..planning.random_keys import id_hashes, renew_hashes
from ..planning.state import Corpus
from ..tables import find_column, to_text
from .driver import insert_many
from .edits import Doubles, Edits
from .ledger import Ledger, chunks, mine
from .outside import store_labels
from .requests import close_requests
from .set_aside import confirm, count_labels, labelled_ids_with_zeros, labels_to_restore
from .tables import item_keys, items
from .twins import load_pairs, load_twins, store_checksums

PAGE_BYTES = 8_000_000
"""A page of items ends once its rows hold about this much."""
_COMPARED = 20
"""So many of a study's first items show whether a delivery repeats them under other ids."""

_BY_ID = (
    select(items.c.id, items.c.position, items.c.removed, items.c.row, items.c.media)
    .where(mine(items), items.c.id.in_(bindparam("ids", expanding=True)))
)  # fmt: skip
_BY_ONE_ID = select(*_BY_ID.selected_columns).where(mine(items), items.c.id == bindparam("item"))
"""A list of ids is spelled out anew for each query, which doubles the cost of a short one."""
_HASHES = (
    select(item_keys.c.hashes)
    .where(mine(item_keys), item_keys.c.first >= bindparam("start"))
    .order_by(item_keys.c.first)
)
_SOME = mine(items) & items.c.position.in_(bindparam("positions", expanding=True))
_ONE = mine(items) & (items.c.position == bindparam("at"))


def add_items(
    ledger: Ledger, batches: Iterable[ItemBatch], set_aside: bool = False, *, from_sheet: bool = True
) -> Added:
    """Raises ConflictError if many of people's labels would be set aside, unless that is allowed.

    If the items may come `from_sheet`, it looks for ids that have lost their zeros, which reads all ids that have some.
    """
    edits, seen, known = Edits(ledger.definition.fields), set[str](), ledger.head.positions > 0
    padded: dict[str, Any] | None = None if from_sheet else {}
    shortened = []
    doubles = (
        Doubles(edits, list(zip(*live_page(ledger, -1, _COMPARED)[1:], strict=True))) if known and from_sheet else None
    )
    for batch in batches:
        _check(batch, seen)
        media: Sequence[str | None] = batch.media or [None] * len(batch.ids)
        columns: Sequence[Sequence[Any]] = (batch.ids, batch.rows, media, [-1] * len(batch.ids))
        if known:
            fresh = _sort_out(ledger, edits, batch.ids, batch.rows, media)
            if doubles:
                doubles.check([(item_id, row) for item_id, row, _, previous in fresh if previous < 0])
            columns = [[row[column] for row in fresh] for column in range(4)]
            if padded is None and any(item_id == "0" or item_id[0] != "0" for item_id, *_ in fresh):
                padded = {item.id.lstrip("0") or "0": item for item in labelled_ids_with_zeros(ledger)}
            alike = ((padded[item_id], row) for item_id, row, *_ in fresh if padded and item_id in padded)
            shortened += [old for old, row in alike if edits.content(row) == edits.content(old.row)]
        else:
            edits.tally["new"] += len(batch.ids)
        _insert(ledger, *columns)
    restored = labels_to_restore(ledger, edits.returned)
    losses = confirm(_losses(ledger, edits, restored, [old for old in shortened if old.id not in seen]), set_aside)
    _retire(ledger, list(edits.replaced.values()))
    if edits.updated:
        updates = [{"in_study": ledger.study, "at": at, "row": row, "media": media} for at, row, media in edits.updated]
        ledger.connection.execute(update(items).where(_ONE), updates)
        ledger.head.row_updates = ledger.tick()
    if restored:
        store_labels(ledger, restored, latest(ledger, list(edits.returned)), declared=False)
    return Added(**edits.tally, restored=len({(x.item_id, x.schema) for x in restored}), set_aside=losses)


def add_if_new(ledger: Ledger, batch: ItemBatch) -> bool:
    """The short way, for a batch of items of which the study has never had any. Returns whether it was one."""
    _check(batch, set())
    edits = Edits(ledger.definition.fields)
    others = [other for pair in zip(batch.ids, batch.rows, strict=True) for other in edits.other_ids(*pair)]
    if versions_of(ledger, [*batch.ids, *others]):
        return False
    _insert(ledger, batch.ids, batch.rows, batch.media or [None] * len(batch.ids), [-1] * len(batch.ids))
    return True


def remove_items(ledger: Ledger, ids: Sequence[str]) -> int:
    stored = latest(ledger, ids)
    if unknown := [item_id for item_id in ids if item_id not in stored]:
        raise NotFoundError(f"there is no item {unknown[0]!r}" + f" (nor {len(unknown) - 1} more)" * (len(unknown) > 1))
    positions = [item.position for item in stored.values() if not item.removed]
    _retire(ledger, positions)
    return len(positions)


def latest(ledger: Ledger, ids: Sequence[str]) -> dict[str, Any]:
    """The newest version of each of these items that the study has had."""
    return {item_id: versions[-1] for item_id, versions in versions_of(ledger, ids).items()}


def versions_of(ledger: Ledger, ids: Sequence[str]) -> dict[str, list[Any]]:
    """Every version of each of these items that the study has had, oldest first."""
    storable, versions = [item_id for item_id in ids if "\0" not in item_id], dict[str, list[Any]]()
    if len(storable) == 1:
        rows = ledger.run(_BY_ONE_ID, item=storable[0]).all()
    else:
        rows = [row for some in chunks(storable) for row in ledger.run(_BY_ID, ids=some).all()]
    for row in sorted(rows, key=lambda row: row[1]):
        versions.setdefault(row[0], []).append(row)
    return versions


def rows_at(ledger: Ledger, positions: Sequence[int]) -> dict[int, tuple[str, str]]:
    """The id and the row of each item, by position."""
    query = select(items.c.position, items.c.id, items.c.row).where(_SOME)
    return {row[0]: (row[1], row[2]) for some in chunks(positions) for row in ledger.run(query, positions=some).all()}


def live_page(ledger: Ledger, after: int, limit: int, last: int | None = None) -> tuple[list[Any], ...]:
    """The positions, ids and rows of the live items past a position: at most `limit`, and about PAGE_BYTES."""
    within = (items.c.position > after) & (items.c.position <= (ledger.head.positions if last is None else last))
    return _page(ledger, mine(items) & within & (items.c.removed == 0), limit)


def page_at(ledger: Ledger, positions: Sequence[int]) -> tuple[list[Any], ...]:
    """As `live_page`, for the first of these rising positions."""
    some = next(chunks(positions), [])
    return _page(ledger, _SOME, len(some), positions=some)


def _page(ledger: Ledger, condition: ColumnElement[bool], limit: int, **parameters: Any) -> tuple[list[Any], ...]:
    if ledger.connection.dialect.name == "postgresql":  # its driver takes in a whole result at once
        size = func.octet_length(items.c.row)
        before = (func.sum(size).over(order_by=items.c.position) - size).label("before")
        sizes = select(before).where(condition).order_by(items.c.position).limit(limit).subquery()
        fitting = select(func.count()).select_from(sizes).where(sizes.c.before < PAGE_BYTES)
        limit = ledger.run(fitting, **parameters).scalar_one()
    query = select(items.c.position, items.c.id, items.c.row).where(condition)
    return _columns(ledger.run(query.order_by(items.c.position).limit(limit), **parameters), PAGE_BYTES)


def load_corpus(ledger: Ledger) -> Corpus:
    size, basis = ledger.head.positions, (ledger.study, ledger.seed)
    hashes = (ledger.recall(("hashes", basis)) or b"")[: 8 * size]
    later = ledger.run(_HASHES, start=len(hashes) // 8).scalars().all() if len(hashes) < 8 * size else ()
    if later:
        ledger.remember(("hashes", basis), hashes := b"".join([hashes, *later]))
    previous, removed = _changes(ledger)
    keys = renew_hashes(np.frombuffer(hashes, "<u8"), previous)
    return Corpus(keys, removed == 0, previous, dict(_groups(ledger)), load_twins(ledger))


def load_history(ledger: Ledger) -> ItemHistory:
    ids, added = _columns(ledger.run(select(items.c.id, items.c.added).where(mine(items)).order_by(items.c.position)))
    previous, removed = _changes(ledger)
    copies, originals = load_pairs(ledger)
    return ItemHistory(
        ids=ids,
        added=packed(np.array(added, np.int64)),
        previous=packed(previous),
        removed=packed(removed),
        groups=_groups(ledger),
        copies=copies.tolist(),
        originals=originals.tolist(),
    )


def _columns(result: CursorResult[*tuple[Any, ...]], room: int | None = None) -> tuple[list[Any], ...]:
    """Straight from the driver's cursor, a few rows at a time: rows that live longer set off garbage collections.

    With `room`, it stops once the last column holds that many characters.
    """
    columns: tuple[list[Any], ...] = tuple([] for _ in result.keys())  # noqa: SIM118
    step = 200 if room is None else 1
    with result:
        while part := result.cursor.fetchmany(step):
            for column, values in zip(columns, zip(*part, strict=True), strict=True):
                column += values
            if room is not None:
                size = sum(map(len, values))
                room -= size
                if room <= 0:
                    break
                step = min(200, 2 * step, 1 + room * len(part) // size)
    return columns


def _changes(ledger: Ledger) -> tuple[Any, Any]:
    """Each item's earlier version and the tick of its removal, from the few rows that have either."""
    previous, removed = np.full(ledger.head.positions, -1), np.zeros(ledger.head.positions, np.int64)
    for values, column, condition in ((previous, "previous", "previous >= 0"), (removed, "removed", "removed > 0")):
        rows = ledger.run(select(items.c.position, items.c[column]).where(mine(items), text(condition))).all()
        values[[row[0] for row in rows]] = [row[1] for row in rows]
    return previous, removed


def _groups(ledger: Ledger) -> dict[str, list[str]]:
    names = sorted({column for contract in ledger.definition.contracts for column in contract.columns})
    key = (ledger.head.positions, ledger.head.row_updates, names)
    if names and ledger.cache.get("groups", (None,))[0] != key:
        groups: dict[str, list[str]] = {name: [] for name in names}
        distinct: dict[str, str] = {}
        for row in ledger.run(select(items.c.row).where(mine(items)).order_by(items.c.position)).scalars():
            columns = orjson.loads(row)
            for name, values in groups.items():
                value = to_text(columns.get(name if name in columns else find_column(name, columns))).strip()
                values.append(distinct.setdefault(value, value))
        if empty := [name for name, values in groups.items() if values and not any(values)]:
            raise DefinitionError(f"a contract groups by {empty[0]!r}, and no item has a value in such a column")
        ledger.cache["groups"] = (key, groups)
    return dict(ledger.cache["groups"][1]) if names else {}


def _check(batch: ItemBatch, seen: set[str]) -> None:
    if len(batch.rows) != len(batch.ids) or len(batch.media or batch.ids) != len(batch.ids):
        raise InputError("a batch of items needs one row for each id")
    if not all(batch.ids) or "\0" in "".join(batch.ids):
        raise InputError("an item's id must not be empty or hold a NUL character")
    repeated, before = seen.intersection(batch.ids), len(seen)
    seen.update(batch.ids)
    if len(seen) - before < len(batch.ids):
        raise InputError(f"the id {min(repeated or [Counter(batch.ids).most_common(1)[0][0]])!r} occurs twice")


def _sort_out(
    ledger: Ledger, edits: Edits, ids: Sequence[str], rows: Sequence[str], media: Sequence[str | None]
) -> list[tuple[str, str, str | None, int]]:
    """The items that need a new position, each with the position of its last version."""
    stored, fresh = versions_of(ledger, ids), []
    unknown = {i: edits.other_ids(i, row) for i, row in zip(ids, rows, strict=True) if i not in stored}
    respelled = versions_of(ledger, list({other for others in unknown.values() for other in others} - set(ids)))
    for given, row, digest in zip(ids, rows, media, strict=True):
        item_id = next((other for other in unknown.get(given, ()) if other in respelled), given)
        versions = stored.get(item_id) or respelled.pop(item_id, [])
        if new_row := edits.sort(item_id, row, digest, versions):
            fresh.append((item_id, new_row, digest, versions[-1].position if versions else -1))
    return fresh


@bulk()
def _insert(
    ledger: Ledger, ids: Sequence[str], rows: Sequence[str], media: Sequence[str | None], previous: Sequence[int]
) -> None:
    """`media` has the digests of the items' files, and `previous` the positions of their last versions."""
    if not ids:
        return
    first, tick = ledger.head.positions, ledger.tick()
    columns: dict[str, Iterable[Any]] = {
        "study": repeat(ledger.study),
        "position": range(first, first + len(ids)),
        "id": ids,
        "row": rows,
        "previous": previous,
        "added": repeat(tick),
        "removed": repeat(0),
    }
    if any(media):  # SQLite's driver is slow to bind None
        columns["media"] = media
    insert_many(ledger.connection, items, list(columns), list(zip(*columns.values(), strict=False)))
    ledger.insert(item_keys, "first hashes", [(first, id_hashes(ids).tobytes())])
    store_checksums(ledger, first, rows, media)
    ledger.head.positions += len(ids)
    ledger.head.items += len(ids)


def _losses(
    ledger: Ledger, edits: Edits, restored: Sequence[OutsideLabel], shortened: Sequence[Any]
) -> list[UnusedLabels]:
    """The labels that edited items lose, and those that items lack which return under a shortened id."""
    relabelled, losses = {label.item_id for label in restored}, []
    if edited := {item_id: at for item_id, at in edits.replaced.items() if item_id not in relabelled}:
        cause = f"the content of {count(len(edited), 'item')} changed, such as {next(iter(edited))!r}"
        losses.append(UnusedLabels(count_labels(ledger, list(edited.values())), f"{cause} (they return if it does)"))
    if shortened:
        cause = (
            f"ids such as {shortened[0].id!r} have lost their leading zeros, as in a spreadsheet, "
            "which makes new items of them beside the labelled ones"
        )
        losses.append(UnusedLabels(count_labels(ledger, [old.position for old in shortened]), cause))
    return losses


def _retire(ledger: Ledger, positions: Sequence[int]) -> None:
    for some in chunks(positions):
        ledger.run(update(items).where(_SOME), positions=some, removed=ledger.tick())
        close_requests(ledger, some)
    ledger.head.items -= len(positions)
