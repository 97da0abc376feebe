"""Logistic regression on a few columns, for calibrating scores."""

import numpy as np

from timbrel.common.core.arrays import Array


def compute_sigmoid(logits: Array) -> Array:
    probabilities: Array = 1 / (1 + np.exp(-logits.clip(-30, 30)))
    return probabilities


def fit_logistic(
    columns: Array,
    truth: Array,
    *,
    prior: Array,
    penalty: float,
    weights: Array | float = 1.0,
    offsets: Array | float = 0.0,
    initial: Array | None = None,
) -> Array:
    """Minimise the weighted log loss + penalty / 2 * |w - prior|^2, by Newton's method.

    `columns` is (n, k) and `truth` is (n,). With little data the solution stays near `prior`, (k,).
    `offsets` is added to the logits. The iteration starts at `initial`, by default `prior`.
    """

    def compute_loss(candidate: Array) -> float:
        logits = columns @ candidate + offsets
        log_loss = np.sum(weights * (np.logaddexp(0, logits) - truth * logits))
        return float(log_loss + penalty / 2 * np.sum((candidate - prior) ** 2))

    solution = (prior if initial is None else initial).astype(np.float64)
    current_loss = compute_loss(solution)
    for _ in range(50):
        predicted = compute_sigmoid(columns @ solution + offsets)
        gradient = columns.T @ (weights * (predicted - truth)) + penalty * (solution - prior)
        hessian = (columns.T * (weights * predicted * (1 - predicted))) @ columns
        step = np.linalg.solve(hessian + penalty * np.eye(len(prior)), gradient)
        if gradient @ step < 1e-6 * current_loss:
            break
        while (step_loss := compute_loss(solution - step)) > current_loss:
            step /= 2
        solution, current_loss = solution - step, step_loss
    return solution
