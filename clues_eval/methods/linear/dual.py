"""Multinomial logistic regression for many labels, solved in the dual so that it needs little memory.

scikit-learn's solvers hold 6 to 25 copies of the (features, labels) weight matrix, which is gigabytes for n-grams and
hundreds of labels. The optimal weights are a combination of the training rows, `rows.T @ coefficients`, so this solver
works on the much smaller (examples, labels) matrix of coefficients. The objective is that of `LogisticRegression`.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import softmax

Matrix = NDArray[np.float64]
_LABELS_AT_ONCE = 64
_MAX_STEPS = 300
_TOLERANCE = 1e-4
"""The gradient's length at which to stop, as a share of its first length."""


def fit_dual(rows: Any, classes: Sequence[int], c: float) -> tuple[NDArray[np.float32], Matrix]:
    """Fit by conjugate gradients (Polak-Ribière). Returns weights (classes, features) and biases, as `solve` does."""
    _, targets, sizes = np.unique(classes, return_inverse=True, return_counts=True)

    def loss_gradient(logits: Matrix) -> Matrix:
        errors: Matrix = softmax(logits, axis=1)
        errors[np.arange(len(targets)), targets] -= 1
        return c * errors

    @cache  # brentq asks again for both ends of its bracket
    def slope(step: float) -> float:
        """The objective's derivative along the search direction: the loss's part, and the penalty's."""
        penalty = np.vdot(coefficients, kernel_direction) + step * np.vdot(direction, kernel_direction)
        return float(np.vdot(loss_gradient(logits + step * change), change) + penalty)

    coefficients, logits, direction, kernel_direction, previous = np.zeros((5, len(targets), len(sizes)))
    bias, bias_direction, previous_bias = np.zeros((3, len(sizes)))
    lengths: list[float] = []
    for _ in range(_MAX_STEPS):
        errors = loss_gradient(logits)
        gradient, bias_gradient = errors + coefficients, errors.sum(axis=0)
        kernel_gradient = _times_kernel(rows, gradient)
        bias_step = bias_gradient / (c * sizes)  # scaled by its curvature, which is far greater than the weights'
        lengths.append(float(np.vdot(gradient, kernel_gradient) + bias_gradient @ bias_step))
        if lengths[-1] <= _TOLERANCE**2 * max(lengths[0], 1.0):
            break
        overlap = np.vdot(previous, kernel_gradient) + previous_bias @ bias_step
        momentum = max(0.0, (lengths[-1] - overlap) / lengths[-2]) if len(lengths) > 1 else 0.0
        direction = momentum * direction - gradient
        kernel_direction = momentum * kernel_direction - kernel_gradient
        bias_direction = momentum * bias_direction - bias_step
        change = kernel_direction + bias_direction
        slope.cache_clear()
        limit = -1.0 if slope(0.0) > 0 else 1.0
        while slope(limit) * limit < 0:
            limit *= 2
        step = brentq(slope, 0.0, limit, rtol=1e-2)
        coefficients += step * direction
        bias += step * bias_direction
        logits += step * change
        previous, previous_bias = gradient, bias_gradient
    return (rows.T.astype(np.float32) @ coefficients.astype(np.float32)).T, bias


def _times_kernel(rows: Any, matrix: Matrix) -> Matrix:
    """`rows @ rows.T @ matrix`, with neither the kernel nor a whole weight matrix in memory."""
    starts = range(0, matrix.shape[1], _LABELS_AT_ONCE)
    return np.hstack([rows @ (rows.T @ matrix[:, start : start + _LABELS_AT_ONCE]) for start in starts])
