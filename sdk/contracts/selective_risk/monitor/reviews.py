"""Making up a short error budget: people label the most doubtful of the delivered items."""

import numpy as np

from ....core.arrays import Floats, Ints
from ....planning.state import Mode
from ..stream_entries import Reviewed
from .claim import Coverage, RunningClaim
from .stream import Stream

WORTHWHILE = 0.5
"""Unasked, a review must free at least this share of the budget that the most doubtful recent label took."""
_PRIOR_ERRORS = 10
"""Before any review, the chances count as borne out by so many errors."""


def open_reviews(stream: Stream) -> Ints:
    """The reviews that lack a label, and the errors that people found and that lack a further person's word."""
    state, accepted = stream.state, stream.accepted
    asked = np.array([at for entry in stream.entries.all(Reviewed) for at in entry.positions], np.int64)
    asked = asked[~state.people.labelled[asked] & (state.lacking(asked) > 0)]
    replaced = np.flatnonzero(~accepted.audited & ~stream.delivered)
    positions = accepted.positions[replaced]
    replaced = replaced[(state.people.given[positions] > 0) & (state.lacking(positions) > 0)]
    positions = accepted.positions[replaced]
    return np.asarray(np.r_[asked, positions[state.delivered_losses(accepted.tier[replaced], positions) != 0]])


def next_review(stream: Stream, coverage: Coverage, mode: Mode) -> Reviewed | None:
    """Reviews cover what is audited already. An explicit `certify` has them go on, whatever they cost."""
    uncovered = np.flatnonzero(stream.delivered & ~coverage.certified)
    if not len(uncovered) or mode == "hold":
        return None
    last = stream.entries.last(Reviewed)
    promised = last.settles if last and last.settles > uncovered[0] else 0
    settles = promised if mode == "auto" else len(stream.accepted)
    positions: tuple[int, ...] = ()
    is_idle = not len(open_reviews(stream))
    if is_idle and settles and settles <= stream.answered_prefix:
        positions = _choose_all(stream, coverage, must_settle=True)
    elif is_idle and not settles and stream.state.definition.humans.fill_in and not stream.stop:
        positions = _choose_all(stream, coverage, must_settle=False)
    return Reviewed(positions=positions, settles=settles) if positions or settles > promised else None


def _choose_all(stream: Stream, coverage: Coverage, must_settle: bool) -> tuple[int, ...]:
    pairs = zip(coverage.claims, coverage.prefixes, strict=True)
    chosen = np.unique(np.concatenate([_choose(claim, prefix, must_settle) for claim, prefix in pairs]))
    return tuple(stream.accepted.positions[chosen].tolist())


def _choose(claim: RunningClaim, prefix: int, must_settle: bool) -> Ints:
    """The fewest delivered items that are expected to hold enough errors, as indices of accepted items."""
    stream, state = claim.stream, claim.stream.state
    # A batch is judged once all its audits are in, since its later labels may make up for its first.
    end = max(start for start in (*stream.rule_starts, len(stream.accepted)) if start <= stream.answered_prefix)
    end = stream.answered_prefix if must_settle else end
    short = -int(claim.budget(np.array([end]))[0])
    if short <= 0 or prefix >= end:
        return np.zeros(0, np.int64)
    pool = claim.delivered[claim.delivered < end]
    positions = stream.accepted.positions[pool]
    pool = pool[state.corpus.live[positions] & (state.people.skipped[positions] == 0)]
    chances, cost = _chances(claim, pool), claim.target.error * (not claim.target.over_dataset)
    gains = chances * _found_over_expected(claim) - cost
    order = np.argsort(-gains, kind="stable")
    is_certified = pool[order] < prefix
    order = order[~is_certified | (is_certified.cumsum() <= _spare_labels(claim, prefix))]
    count = int(np.searchsorted(np.maximum(gains[order], 0).cumsum(), short + short**0.5)) + 1
    if must_settle:
        uncovered = pool[pool >= prefix]
        return np.asarray(pool[order[:count]] if count < len(uncovered) else uncovered)
    is_worthwhile = count < len(order) and gains[order[count]] > WORTHWHILE * (chances[-500:].max() - cost)
    return np.asarray(pool[order[: count * is_worthwhile]])


def _found_over_expected(claim: RunningClaim) -> float:
    """Where earlier reviews found fewer errors than the chances promised, so will the next."""
    stream = claim.stream
    reviewed = np.flatnonzero(claim.inside & ~stream.accepted.audited & ~stream.delivered)
    losses = stream.losses(reviewed)
    is_in = ~np.isnan(losses)
    found, expected = claim.target.wrong(losses[is_in]).sum(), _chances(claim, reviewed[is_in]).sum()
    return min(1.0, float((found + _PRIOR_ERRORS) / (expected + _PRIOR_ERRORS)))


def _spare_labels(claim: RunningClaim, prefix: int) -> int:
    """How many certified labels people may replace and leave the others certified, even if all of those were right."""
    if claim.target.over_dataset:
        return prefix
    end = np.array([prefix])
    return int(claim.counted(end)[0] - np.ceil(claim.most_wrong(end)[0] / claim.target.error))


def _chances(claim: RunningClaim, pool: Ints) -> Floats:
    """Each item's chance of an error. The latest rule's curve rests on more labels, but is of the present cascade."""
    current, accepted, kept = claim.stream.current, claim.stream.accepted, claim.stream.state.kept
    for table, chances in zip(current.rule.tables if current.rule else (), current.chances, strict=True):
        if table.classes in (None, (claim.label,)):
            is_earlier = kept.holds[accepted.positions[pool]] if kept else False
            return np.where(is_earlier, accepted.chance[pool], np.array(chances)[accepted.band[pool]])
    return accepted.chance[pool]
