"""Wording that messages share."""

from collections.abc import Iterable


def count(number: int, singular: str, plural: str = "") -> str:
    """A number and its noun. Give the plural if it takes more than an s, as in "item is", "items are"."""
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def percent(share: float) -> str:
    """A target, as the user wrote it: 5%, 2.5%."""
    return f"{100 * share:.4g}%"


def share_text(share: float | None) -> str:
    """A measured share, to one decimal; empty if there is none."""
    return "" if share is None else f"{share:.1%}"


def listed(names: Iterable[str], most: int = 5) -> str:
    every = list(names)
    more = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(every[:most]) + more
