import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.svm import LinearSVC

from timbrel.concept.pegasos import fit_svm


@pytest.mark.parametrize("regularisation", [0.3, 0.01])
def test_fit_svm_reaches_the_optimum_of_scikit_learn(regularisation):
    samples, classes = make_classification(2000, 20, flip_y=0.1, weights=[0.7], random_state=0)
    signs = 2 * classes - 1
    reference = LinearSVC(C=1 / (regularisation * len(signs)), loss="hinge", max_iter=100_000)
    reference.fit(samples, signs)
    expected = np.append(reference.coef_, reference.intercept_)

    plane = fit_svm(
        samples, signs, regularisation=regularisation, iterations=10_000, batch_size=8, seed=0
    )

    def compute_objective(weights):
        hinge = np.maximum(0, 1 - signs * (samples @ weights[:-1] + weights[-1]))
        return regularisation / 2 * weights @ weights + hinge.mean()

    assert compute_objective(plane) == pytest.approx(compute_objective(expected), rel=0.005)
    assert np.corrcoef(plane, expected)[0, 1] > 0.99
