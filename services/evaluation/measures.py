"""Measures of quality. `truth` is boolean and `scores` real, both (songs, tags)."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from timbrel.common.core.arrays import Array

# Pads a list that has fewer tags than requested.
NO_TAG = -1


def select_top_tags(scores: Array, count: int) -> Array:
    """Return the indices of each song's highest positive scores, (songs, count)."""
    order = (-scores).argsort(axis=1, kind="stable")[:, :count]
    lists = np.where(np.take_along_axis(scores, order, axis=1) > 0, order, NO_TAG)
    return np.pad(lists, ((0, 0), (0, count - lists.shape[1])), constant_values=NO_TAG)


def select_top_tags_by_quota(scores: Array, spans: Sequence[slice], count: int) -> Array:
    """Return tag indices, (songs, count), taken from the attributes round-robin as in MA-FMSV."""
    attribute_lists = []
    for span in spans:
        tags = select_top_tags(scores[:, span], count)
        attribute_lists.append(np.where(tags == NO_TAG, NO_TAG, tags + span.start))
    interleaved = np.stack(attribute_lists, axis=2).reshape(len(scores), -1)
    order = (interleaved == NO_TAG).argsort(axis=1, kind="stable")
    return np.take_along_axis(interleaved, order, axis=1)[:, :count]


def compute_list_measures(truth: Array, lists: Array, spans: Sequence[slice]) -> dict[str, float]:
    """Return the paper's measures (section 4.2) of `lists`, (songs, N), and some additional ones.

    The paper averages over the tags that were recommended at least once, which rewards
    recommending few. The `all_tags` measures count the other tags as zero.
    """
    is_tag, tag_count = lists != NO_TAG, truth.shape[1]
    hits = np.take_along_axis(truth, lists, axis=1) & is_tag
    predicted_counts = np.bincount(lists[is_tag], minlength=tag_count)
    hit_counts, support = np.bincount(lists[hits], minlength=tag_count), truth.sum(axis=0)
    tag_measures = hit_counts / predicted_counts.clip(1), hit_counts / support.clip(1)

    measures: dict[str, float] = {}
    masks = {"": (support > 0) & (predicted_counts > 0), "all_tags_": support > 0}
    for prefix, mask in masks.items():
        precision, recall = (
            float(values[mask].sum() / max(mask.sum(), 1)) for values in tag_measures
        )
        f1 = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
        measures |= {f"{prefix}precision": precision, f"{prefix}recall": recall, f"{prefix}f1": f1}
    precisions = hits * hits.cumsum(axis=1) / np.arange(1, lists.shape[1] + 1)
    in_attribute = np.array([(lists >= span.start) & (lists < span.stop) for span in spans])
    return measures | {
        "map": float((precisions.sum(axis=1) / hits.sum(axis=1).clip(1)).mean()),
        "diversity": float(in_attribute.any(axis=2).mean()),
        "attributes_right": float((in_attribute & hits).any(axis=2).mean()),
        "tags_used": int((predicted_counts > 0).sum()),
    }


def compute_calibration(truth: Array, scores: Array) -> list[dict[str, float]]:
    """Return the mean score, precision and size of the bins centred on 0.1, 0.2 and so on."""
    bins = []
    for low, high in pairwise(np.arange(0.05, 1.1, 0.1)):
        if (mask := (scores >= low) & (scores < high)).any():
            score, precision = float(scores[mask].mean()), float(truth[mask].mean())
            bins.append({"score": score, "right": precision, "tags": int(mask.sum())})
    return bins


def compute_precision_and_coverage(truth: Array, scores: Array) -> list[dict[str, float]]:
    """Return, for each score threshold, the precision and the fraction of songs with a tag."""
    points = []
    for threshold in np.arange(0.05, 1, 0.05).round(2).tolist():
        if (mask := scores >= threshold).any():
            precision, coverage = float(truth[mask].mean()), float(mask.any(axis=1).mean())
            points.append({"min_score": threshold, "precision": precision, "coverage": coverage})
    return points
