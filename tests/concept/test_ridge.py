import numpy as np
from sklearn.kernel_ridge import KernelRidge

from timbrel.concept.projection import fit_projection
from timbrel.concept.ridge import compute_kernel, fit_ridge

RANDOM = np.random.default_rng(0)
FEATURES = RANDOM.normal(size=(200, 12)).astype(np.float32)
POINTS = fit_projection(FEATURES, [12], whitening=0).embed_features(FEATURES)
LABELS = FEATURES[:, :3] + RANDOM.normal(size=(200, 3)) > 0.5
FOLDS = np.arange(200) % 5


def predict_with_scikit_learn(rows, penalty):
    # Between unit vectors, exp(s * (x . y - 1)) is exp(-s / 2 * |x - y|^2).
    model = KernelRidge(alpha=penalty, kernel="rbf", gamma=1)
    return model.fit(POINTS[rows], LABELS[rows] - LABELS[rows].mean(axis=0)).predict(POINTS)


def test_fit_ridge_matches_scikit_learn_on_the_labelled_songs():
    label_mask = np.arange(200) < 150
    fit = fit_ridge(
        POINTS,
        LABELS & label_mask[:, None],
        label_mask=label_mask,
        folds=FOLDS,
        landmarks=POINTS,
        kernel_gamma=2,
    )

    scores = compute_kernel(POINTS, POINTS, 2) @ fit.weights
    np.testing.assert_allclose(
        scores, predict_with_scikit_learn(label_mask, fit.penalty), atol=1e-3
    )
    held_out = predict_with_scikit_learn(label_mask & (FOLDS != 2), fit.penalty)[FOLDS == 2]
    np.testing.assert_allclose(fit.held_out_scores[FOLDS == 2], held_out, atol=1e-3)
    assert fit.error < 0.9


def test_fit_ridge_selects_the_largest_penalty_for_random_labels():
    noise = RANDOM.random((200, 30)) < 0.3
    fit = fit_ridge(
        POINTS, noise, label_mask=np.ones(200, bool), folds=FOLDS, landmarks=POINTS, kernel_gamma=2
    )
    assert fit.penalty == 30


def test_fit_projection_maps_constant_features_to_one_finite_point():
    features = np.full((5, 4), 7, np.float32)
    assert (
        fit_projection(features, [4], whitening=0.5).embed_features(features).tolist() == [[1]] * 5
    )


def test_fit_ridge_adds_each_rejection_to_its_own_tag():
    label_mask, is_rejected = np.arange(200) < 150, np.zeros(LABELS.shape, bool)
    is_rejected[140:180, 0] = is_rejected[190:, 2] = True
    is_rejected &= ~LABELS
    fit = fit_ridge(
        POINTS,
        LABELS & label_mask[:, None],
        label_mask=label_mask,
        rejections=np.array(is_rejected.nonzero()),
        folds=FOLDS,
        landmarks=POINTS,
        kernel_gamma=2,
    )
    scores = compute_kernel(POINTS, POINTS, 2) @ fit.weights
    for column in range(3):
        rows = label_mask | is_rejected[:, column]
        expected = predict_with_scikit_learn(rows, fit.penalty)
        np.testing.assert_allclose(scores[:, column], expected[:, column], atol=1e-3)
        expected = predict_with_scikit_learn(rows & (FOLDS != 2), fit.penalty)[FOLDS == 2]
        np.testing.assert_allclose(
            fit.held_out_scores[FOLDS == 2, column], expected[:, column], atol=1e-3
        )


def test_fit_projection_counts_the_discarded_components_in_the_norm():
    features = np.random.default_rng(0).normal(size=(60, 400)).astype(np.float32)
    projection = fit_projection(features[:30], [400], whitening=0)
    norms = np.linalg.norm(projection.embed_features(features), axis=1)
    np.testing.assert_allclose(norms[:30], 1, atol=1e-4)
    assert norms[30:].max() < 0.7
