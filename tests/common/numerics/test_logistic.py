import numpy as np
from sklearn.linear_model import LogisticRegression

from timbrel.common.numerics.logistic import compute_sigmoid, fit_logistic


def test_fit_logistic_matches_scikit_learn():
    random = np.random.default_rng(0)
    columns, weights = random.normal(size=(500, 3)), random.uniform(1, 3, 500)
    truth = random.random(500) < compute_sigmoid(columns @ [2, -1, 0])
    expected = LogisticRegression(alpha=2, fit_intercept=False, tol=1e-9).fit(
        columns, truth, weights
    )
    actual = fit_logistic(columns, truth, prior=np.zeros(3), penalty=2, weights=weights)
    np.testing.assert_allclose(actual, expected.coef_[0], atol=5e-3)


def test_fit_logistic_returns_the_prior_without_data():
    actual = fit_logistic(np.empty((0, 2)), np.empty(0), prior=np.array([1.0, 2.0]), penalty=1)
    assert actual.tolist() == [1, 2]
