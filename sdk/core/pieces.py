"""Cutting a long sequence into pieces."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def pieces(values: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    """In order. Each has `size` values, and the last may have fewer."""
    return (values[start : start + size] for start in range(0, len(values), size))
