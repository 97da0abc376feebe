"""The `best` preset's three map-only jobs. Workers of other releases read their array names."""

from collections.abc import Iterator
from dataclasses import asdict

import numpy as np

from timbrel.common.core.arrays import Array, Arrays
from timbrel.common.mapreduce.job import Job, Pair
from timbrel.common.numerics.logistic import fit_logistic
from timbrel.concept.projection import fit_projection
from timbrel.concept.ridge import fit_ridge
from timbrel.recommend.rankers.blend import compute_logit_hinge
from timbrel.recommend.ranking_features import DEFAULT_WEIGHTS

WHITENINGS = (0.0, 0.5)
KERNEL_GAMMAS = (0.5, 1.5, 4.0)
# Comparing settings needs fewer landmarks than the final fit.
TRIAL_LANDMARKS = 512
# The L2 penalty on the blend's deviation from its default weights.
BLEND_PENALTY = 15.0


def evaluate_settings(context: Arrays, split: Arrays) -> Iterator[Pair]:
    """Fit one projection, and measure the held-out error of each kernel on it."""
    features, labels, folds = context["features"], context["labels"], context["folds"]
    whitening = WHITENINGS[int(split["task"])]
    projection = fit_projection(features, context["blocks"].tolist(), whitening=whitening)
    points = projection.embed_features(features)
    errors = [
        fit_ridge(
            points,
            labels,
            label_mask=context["labelled"],
            folds=folds,
            landmarks=points[:TRIAL_LANDMARKS],
            kernel_gamma=kernel_gamma,
        ).error
        if labels.size
        else 1.0
        for kernel_gamma in KERNEL_GAMMAS
    ]
    yield int(split["task"]), asdict(projection) | {"errors": np.array(errors)}


def fit_concepts(context: Arrays, split: Arrays) -> Iterator[Pair]:
    """Fit one attribute's concepts."""
    labels = np.unpackbits(split["labels"], axis=0, count=len(context["points"])).view(bool)
    fit = fit_ridge(
        context["points"].astype(np.float32),
        labels,
        label_mask=split["labelled"],
        rejections=split["rejections"],
        folds=context["folds"],
        landmarks=context["landmarks"],
        kernel_gamma=float(context["sharpness"]),
    )
    yield int(split["task"]), {name: np.asarray(value) for name, value in asdict(fit).items()}


def calibrate_blend(context: Arrays, split: Arrays) -> Iterator[Pair]:
    """Fit one attribute's changes to the default weights, without known tags and with them."""
    features = split["evidence"].T.astype(np.float64)
    without_implied = features.copy()
    without_implied[:, list(DEFAULT_WEIGHTS).index("implied")] = 0
    columns = {"unaided": without_implied, "aided": features}
    changes = {
        name: _fit_weight_changes(values, context["defaults"], split)
        for name, values in columns.items()
    }
    yield int(split["task"]), changes


def _fit_weight_changes(columns: Array, defaults: Array, split: Arrays) -> Array:
    """Return the changes and the hinge coefficient, which a tag applies times its label weight.

    The hinge depends on the changes, so the fit is iterated.
    """
    default_logits, label_weights = columns @ defaults, split["label_weights"]
    changes = np.zeros(len(defaults) + 1)
    for _ in range(4):
        hinge = compute_logit_hinge(default_logits + label_weights * (columns @ changes[:-1]))
        changes = fit_logistic(
            np.column_stack([columns, hinge]) * label_weights[:, None],
            split["truth"],
            prior=np.zeros_like(changes),
            penalty=BLEND_PENALTY,
            weights=split["weights"],
            offsets=default_logits,
        )
    # With a hinge coefficient below -1, the probability would decrease as the logit increases.
    changes[-1] = max(changes[-1], -0.9)
    return changes


TRY_SETTINGS = Job("settings", evaluate_settings)
FIT_CONCEPTS = Job("concepts", fit_concepts)
CALIBRATE = Job("calibrate", calibrate_blend)
