"""Randomness as a function of the study's seed and an item's id, whatever the order or the batch size."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Floats, Keys
from ..core.digest import digest, short_digests
from ..core.pieces import pieces

IDS_AT_ONCE = 10_000


def item_hashes(ids: Sequence[str], previous: ArrayLike) -> Keys:
    """A 64-bit hash for each item. Each later version of an item gets a new one, and so new random keys."""
    return renew_hashes(id_hashes(ids), previous)


def id_hashes(ids: Sequence[str]) -> Keys:
    pages = pieces(ids, IDS_AT_ONCE)
    return np.frombuffer(b"".join([b"".join(short_digests(map(str.encode, page), 8)) for page in pages]), "<u8")


def renew_hashes(hashes: Keys, previous: ArrayLike) -> Keys:
    """Mix an id's hash once for each earlier version of its item."""
    keys, earlier = hashes.copy(), np.asarray(previous, np.int64)
    renewed = np.flatnonzero(earlier >= 0)
    ancestors = earlier[renewed]
    while len(renewed):
        keys[renewed], ancestors = _mix(keys[renewed]), earlier[ancestors]
        renewed, ancestors = renewed[ancestors >= 0], ancestors[ancestors >= 0]
    return keys


def random_keys(keys: Keys, seed: int, *stream: object) -> Floats:
    """A uniform number in [0, 1) for each item. Streams of different names are independent."""
    salt = np.uint64(int(digest(str(seed), *stream), 16))
    return (_mix(_mix(keys) ^ salt) >> np.uint64(11)) * 2.0**-53


def generator(seed: int, *stream: object) -> np.random.Generator:
    """A generator for simulations and resampling. It never draws a sample of items."""
    return np.random.default_rng(int(digest(str(seed), *stream), 16))


def _mix(keys: Keys) -> Keys:
    """One step of SplitMix64."""
    z = keys + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(z ^ (z >> np.uint64(31)))
