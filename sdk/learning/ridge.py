"""Kernel ridge regression. One matrix inverse gives the fit, and every example's score as if it had been left out."""

from collections.abc import Sequence
from math import ceil

import numpy as np
from attrs import frozen
from scipy.linalg import lapack

from ..core.arrays import Floats
from .features import Features
from .inputs import Matrix, Sparse

MOST_EXAMPLES = 6_000
"""More examples are split among several fits, whose scores are averaged."""

WORDS = 0.2
"""The weight of the words' kernel, beside 1 for each block's."""
_CONSTANT = 0.05
_NOISE = 0.15
"""The ridge penalty: the variance of a person's label."""
_TUNING_EXAMPLES = 500
_TUNING_STEPS = (0.25, 4.0)
_TUNING_EVIDENCE = 3.0
"""A kernel's weight leaves its default only for a gain of this many standard errors."""
_ROWS = 512
"""Kernels are worked on this many rows at a time, which stay in the processor's cache."""


@frozen(eq=False)
class Ridge:
    """The kernel is a weighted sum: linear in the words, and Gaussian in each block."""

    word_weights: Matrix
    """By term and output."""
    bias: Matrix
    examples: tuple[Matrix, ...]
    """The examples' blocks."""
    coefficients: Matrix
    """By example and output."""
    mix: Floats
    """The weight of the words' kernel, then of each block's."""

    @classmethod
    def fit(cls, features: Features, targets: Matrix, noise: Floats) -> tuple["Ridge", Matrix]:
        """The model, and the examples' held-out scores. `noise` is each target's variance, 1 for a person's label."""
        mix = _tune(features, targets, noise)
        count = ceil(len(targets) / MOST_EXAMPLES)
        parts = [np.arange(first, len(targets), count) for first in range(count)]
        coefficients, held_out = np.zeros_like(targets), np.zeros_like(targets)
        penalty = _NOISE * noise / count
        for part in parts:
            own, held_out[part] = _solve(similarity(features.take(part), mix), targets[part], penalty[part])
            coefficients[part] = own / count
        model = cls._of(features, coefficients, mix)
        if count > 1:
            held_out /= count
            held_out += model.scores(features)
            for part in parts:
                held_out[part] -= cls._of(features.take(part), coefficients[part], mix).scores(features.take(part))
        return model, held_out

    def scores(self, features: Features) -> Matrix:
        scores: Matrix = features.words @ self.word_weights + self.bias
        for weight, block, examples in zip(self.mix[1:].tolist(), features.blocks, self.examples, strict=True):
            left, right, coefficients = _left(block), _right(examples), weight * self.coefficients
            for start in range(0, len(block), _ROWS):
                kernel = left[start : start + _ROWS] @ right
                scores[start : start + _ROWS] += np.exp(kernel, out=kernel) @ coefficients
        return scores

    @classmethod
    def _of(cls, features: Features, coefficients: Matrix, mix: Floats) -> "Ridge":
        word_weights = features.words.T @ (float(mix[0]) * coefficients)
        return cls(word_weights, _CONSTANT * coefficients.sum(axis=0), features.blocks, coefficients, mix)


def similarity(features: Features, mix: Floats) -> Matrix:
    """The kernel between each two of these items."""
    return _mixed(_kernels(features), mix)


def _kernels(features: Features) -> list[Matrix]:
    return [_products(features.words), *(np.exp(_left(block) @ _right(block)) for block in features.blocks)]


def _mixed(kernels: Sequence[Matrix], mix: Floats) -> Matrix:
    total = np.full_like(kernels[0], _CONSTANT)
    for weight, kernel in zip(mix.tolist(), kernels, strict=True):
        for start in range(0, len(total), _ROWS):
            total[start : start + _ROWS] += weight * kernel[start : start + _ROWS]
    return total


def _left(block: Matrix) -> Matrix:
    """With `_right`, makes one matrix product give minus the squared distances."""
    return np.column_stack([2 * block, -(block**2).sum(axis=1), np.full(len(block), -1, np.float32)])


def _right(block: Matrix) -> Matrix:
    return np.vstack([block.T, np.ones(len(block), np.float32), (block**2).sum(axis=1)])


def _products(words: Sparse) -> Matrix:
    """Each two rows' product. The commonest terms make most of the work, which a dense product does faster."""
    frequency = np.bincount(words.indices, minlength=words.shape[1])
    common = frequency > max(1, words.shape[0] // 50)
    dense, rare = words[:, common].toarray(), words[:, ~common]
    products: Matrix = dense @ dense.T
    products += (rare @ rare.T).toarray()
    return products


def _solve(kernel: Matrix, targets: Matrix, noise: Floats) -> tuple[Matrix, Matrix]:
    """The coefficients and the held-out scores. The kernel is overwritten."""
    # Less noise than this would be lost to rounding, and the kernel might then have no Cholesky factor.
    kernel[np.diag_indices_from(kernel)] += np.maximum(noise, 0.01)
    factor, _ = lapack.spotrf(kernel.T, lower=True, overwrite_a=True)
    inverse_factor, _ = lapack.strtri(factor, lower=True, overwrite_c=True)
    coefficients = inverse_factor.T @ (inverse_factor @ targets)
    diagonal = np.einsum("ij,ij->j", inverse_factor, inverse_factor)
    return coefficients, targets - coefficients / diagonal[:, None]


def _tune(features: Features, targets: Matrix, noise: Floats) -> Floats:
    """Weigh the kernels by held-out error. An English embedding of another language, say, then counts for little."""
    some = np.unique(np.linspace(0, len(targets) - 1, _TUNING_EXAMPLES).astype(np.int64))
    kernels, targets, noise = _kernels(features.take(some)), targets[some], noise[some]

    def errors(mix: Floats) -> Floats:
        held_out = _solve(_mixed(kernels, mix), targets, _NOISE * noise)[1]
        return np.asarray(((held_out - targets) ** 2).sum(axis=1) / np.maximum(noise, 1))

    mix = np.array([WORDS if features.blocks else 1.0] + [1.0] * len(features.blocks))
    least = errors(mix)
    for kernel in range(len(mix)):
        for step in _TUNING_STEPS:
            for _ in range(2):
                tried = mix * np.where(np.arange(len(mix)) == kernel, step, 1.0)
                gain = least - (found := errors(tried))
                if gain.sum() <= _TUNING_EVIDENCE * gain.std() * np.sqrt(len(gain)):
                    break
                mix, least = tried, found
    return mix
