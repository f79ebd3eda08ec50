"""Canonical JSON and its digest: how versions and identities are computed."""

from collections.abc import Iterable
from hashlib import blake2b, sha256

import orjson

_CANONICAL = orjson.OPT_SORT_KEYS | orjson.OPT_SERIALIZE_NUMPY


def canonical(value: object) -> str:
    """Text, since orjson's bytes each hold on to a buffer of 4 KB."""
    return orjson.dumps(value, option=_CANONICAL).decode()


def digest(*parts: object) -> str:
    """Sixteen hex digits that change when any part does."""
    return sha256(orjson.dumps(parts, option=_CANONICAL)).hexdigest()[:16]


def short_digests(contents: Iterable[bytes], size: int) -> list[bytes]:
    """A BLAKE2 digest of `size` bytes for each. Copying a hash that is set up costs less than setting one up."""
    fresh, digests = blake2b(digest_size=size).copy, []
    for content in contents:
        (own := fresh()).update(content)
        digests.append(own.digest())
    return digests
