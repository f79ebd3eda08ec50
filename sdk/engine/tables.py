"""The store. A change here needs a migration in migrations/versions, and a new FORMAT."""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text

FORMAT = "0002"
metadata = MetaData()
# Plain SQL, since an Index with a condition would import the PostgreSQL dialect at every start.
PARTIAL_INDEXES = (
    "CREATE INDEX predictions_given_up ON predictions (study, schema, source, version) WHERE given_up IS NOT NULL",
    "CREATE INDEX items_removed ON items (study, position) WHERE removed > 0",
    "CREATE INDEX items_renewed ON items (study, position) WHERE previous >= 0",
    "CREATE INDEX requests_in_line ON requests (study, queue, serial) WHERE queue IS NOT NULL",
    "CREATE INDEX requests_unanswered ON requests (study, schema) WHERE state IN ('open', 'skipped')",
    "CREATE INDEX predictions_wide ON predictions (study, schema, source, version, last, first)"
    " WHERE last - first >= 64",
)


def _key(name: str, kind: Any = Integer) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _serial() -> Column[Any]:
    return Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def _required(**kinds: Any) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name, kind in kinds.items()]


def _optional(**kinds: Any) -> list[Column[Any]]:
    return [Column(name, kind) for name, kind in kinds.items()]


studies = Table(
    "studies",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    *_required(definition=Text, head=Text),
    # A copy of `Head.due`, by which a server finds the studies to plan.
    *_optional(due=Boolean),
)

# Facts.

definitions = Table("definitions", metadata, _key("study"), _key("tick"), *_required(definition=Text))
items = Table(
    "items",
    metadata,
    _key("study"),
    _key("position"),
    *_required(id=Text, row=Text, previous=Integer, added=Integer, removed=Integer),
    *_optional(media=Text),
    Index("items_by_id", "study", "id"),
)
predictions = Table(
    "predictions",
    metadata,
    _serial(),
    *_required(study=Integer, schema=Text, source=Text, version=Text, revision=Integer, tick=Integer),
    *_required(first=Integer, last=Integer, usd=Double),
    *_optional(stamp=Text),
    *_required(positions=LargeBinary, codes=LargeBinary, confidences=LargeBinary, labels=Text),
    *_optional(probabilities=Text, notes=Text, given_up=Text),
    Index("predictions_by_source", "study", "schema", "source", "version", "last"),
)
requests = Table(
    "requests",
    metadata,
    _key("study"),
    _key("serial"),
    *_required(schema=Text, position=Integer, purpose=Text, state=Text, tick=Integer),
    *_optional(queue=Integer, probability=Double, suggestion=Text, holder=Text, held_until=Double, is_review=Boolean),
    Index("requests_by_item", "study", "schema", "position"),
)
answers = Table(
    "answers",
    metadata,
    _serial(),
    *_required(study=Integer, schema=Text, position=Integer, annotator=Text, blind=Boolean, tick=Integer, at=Double),
    # `given` is the label as it was given; `value` is that under the current schema, or null if it is invalid there.
    *_optional(request=Integer, given=Text, value=Text, reason=Text, role=Text),
    Index("answers_by_item", "study", "schema", "position"),
)
IS_VALID_OR_SKIP = answers.c.value.is_not(None) | answers.c.given.is_(None)
"""Leaves out the answers whose labels the current schema no longer allows."""
journal = Table(
    "journal",
    metadata,
    _serial(),
    *_required(study=Integer, schema=Text, kind=Text, body=Text, tick=Integer),
    Index("journal_by_schema", "study", "schema"),
)
calls = Table(
    "calls",
    metadata,
    _key("study"),
    _key("serial"),
    *_required(
        source=Text, key=Text, at=Double, seconds=Double, input_tokens=Integer, output_tokens=Integer, usd=Double
    ),
    *_optional(error=Text, reply=Text),
    Index("calls_by_key", "study", "key"),
)
losses = Table("losses", metadata, _key("study"), _key("schema", Text), _key("key", Text), *_required(pair=Text))
media = Table("media", metadata, _key("study"), _key("position"), _key("field", Text), *_required(content=LargeBinary))
annotators = Table("annotators", metadata, _key("study"), _key("name", Text), *_required(profile=Text, labels=Integer))

# A server's own.

tokens = Table(
    "tokens",
    metadata,
    _key("hash", Text),
    *_required(role=Text, name=Text, created=Double),
    # By name, since an owner's token can be older than its study. Null is every study.
    *_optional(study=Text, revoked=Double),
)
# The labelling pages that people have open, each until its holds run out.
open_pages = Table(
    "open_pages", metadata, _key("study"), _key("annotator", Text), _key("page", Text), *_required(until=Double)
)
# Kept for a day: the parts of unfinished uploads, and the replies that a client may ask for again.
idempotency = Table(
    "idempotency", metadata, _key("study"), _key("key", Text), *_required(content=LargeBinary, at=Double)
)

# Derived from the facts, in the same transactions.

item_keys = Table("item_keys", metadata, _key("study"), _key("first"), *_required(hashes=LargeBinary))
summaries = Table("summaries", metadata, _key("study"), _key("schema", Text), *_required(counts=Text, results=Text))
columns = Table(
    "columns",
    metadata,
    _key("study"),
    _key("schema", Text),
    _key("name", Text),
    _key("chunk"),
    *_required(content=LargeBinary),
)
