"""Cross-validate by artist, and build the report."""

from collections import defaultdict
from statistics import fmean
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from timbrel.common.core.arrays import Array
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.options import Preset
from timbrel.common.core.progress import ProgressCallback
from timbrel.common.mapreduce.job import Runner
from timbrel.evaluation import measures
from timbrel.evaluation.methods import CONSTANT, MA_FMSV, score_held_out_songs
from timbrel.recommend.options import DEFAULT_NEIGHBOURS
from timbrel.training.dataset import Dataset
from timbrel.training.folds import assign_artist_folds

MIN_SONGS = 10
MAX_HELD_OUT_SONGS = 3000
# The length of a song's list in the paper's Table 3.
TABLE_N = 12
N_SWEEP = (1, 3, 6, TABLE_N, 18, 24)
# The method that each preset serves. These fill a list by attribute quota; the baselines do not.
METHOD_BY_PRESET: dict[Preset, str] = {Preset.BEST: Preset.BEST, Preset.PAPER: MA_FMSV}


def evaluate_dataset(
    dataset: Dataset, preset: Preset, runner: Runner, progress: ProgressCallback
) -> dict[str, Any]:
    """Return the report that `timbrel evaluate --json` prints."""
    is_tagged = dataset.is_tagged
    if (song_count := is_tagged.sum()) < MIN_SONGS:
        message = f"Evaluation needs {MIN_SONGS} songs with audio and tags; there are {song_count}."
        raise TimbrelError(Reason.NOT_ENOUGH_DATA, message)
    song_folds = np.full(len(dataset), -1)
    is_annotated = dataset.is_annotated
    song_folds[is_annotated] = assign_artist_folds(
        dataset.artists[is_annotated],
        dataset.duplicate_groups[is_annotated],
        max_held_out=MAX_HELD_OUT_SONGS,
    )
    folds = np.unique(song_folds[song_folds >= 0])
    if len(set(song_folds[is_tagged])) < 2:
        message = "Evaluation needs tagged songs in two folds, but they share an artist or audio."
        raise TimbrelError(Reason.NOT_ENOUGH_DATA, message)
    preset_method, spans = METHOD_BY_PRESET[preset], list(dataset.tags.spans.values())

    fold_scores: dict[str, list[Array]] = defaultdict(list)
    fold_lists = defaultdict(list)

    def report_fold_progress(stage: str, done: int, total: int) -> None:
        progress("folds", len(fold_scores[CONSTANT]) - 1, len(folds))

    for fold in folds:
        is_held_out = song_folds == fold
        for method, k, scores in score_held_out_songs(
            dataset, is_held_out, runner, report_fold_progress
        ):
            if method in METHOD_BY_PRESET.values():
                lists = measures.select_top_tags_by_quota(scores, spans, max(N_SWEEP))
            else:
                lists = measures.select_top_tags(scores, max(N_SWEEP))
            fold_lists[method, k].append(lists[is_tagged[is_held_out]])
            if method in (preset_method, CONSTANT) and k == DEFAULT_NEIGHBOURS:
                fold_scores[method].append(scores)

    rows = np.concatenate([np.flatnonzero(song_folds == fold) for fold in folds])
    truth = dataset.song_tags[rows].toarray()
    scores = np.vstack(fold_scores[preset_method])
    scores_by_prefix = {"": scores, "constant_": np.vstack(fold_scores[CONSTANT])}
    label_mask = dataset.build_label_mask(rows)
    masked_scores = scores * label_mask
    return {
        "preset": preset,
        "songs": len(rows),
        "folds": len(folds),
        "missing_features": dataset.missing_feature_counts,
        **_compute_ranking_measures(dataset, truth, label_mask, scores_by_prefix),
        "calibration": measures.compute_calibration(truth, masked_scores),
        "precision_and_coverage": measures.compute_precision_and_coverage(truth, masked_scores),
        "lists": [
            {"method": method, "k": k, "n": n}
            | measures.compute_list_measures(truth[is_tagged[rows]], np.vstack(parts)[:, :n], spans)
            for (method, k), parts in fold_lists.items()
            for n in (N_SWEEP if k == DEFAULT_NEIGHBOURS else [TABLE_N])
        ],
        "table": {"k": DEFAULT_NEIGHBOURS, "n": TABLE_N},
    }


def _compute_ranking_measures(
    dataset: Dataset, truth: Array, label_mask: Array, scores_by_prefix: dict[str, Array]
) -> dict[str, Any]:
    """Return AP and ROC-AUC for each tag with enough songs, by attribute and overall.

    All arrays are (songs, tags). `label_mask` is True where the song is labelled for the tag's
    attribute, or the tag was rejected. Each method's keys in the result start with its prefix.
    """
    min_support = min(MIN_SONGS, max(2, len(truth) // 20))
    tag_entries: list[dict[str, Any]] = []
    for code, tag in enumerate(dataset.tags.tagset.tags):
        labels = truth[label_mask[:, code], code]
        if min_support <= (support := int(labels.sum())) < len(labels):
            entry: dict[str, Any] = {"name": tag.name, "attribute": tag.attribute, "songs": support}
            for prefix, scores in scores_by_prefix.items():
                tag_scores = scores[label_mask[:, code], code]
                entry[f"{prefix}ap"] = float(average_precision_score(labels, tag_scores))
                entry[f"{prefix}auc"] = float(roc_auc_score(labels, tag_scores))
            tag_entries.append(entry)

    def compute_means(entries: list[dict[str, Any]]) -> dict[str, Any]:
        keys = (prefix + name for prefix in scores_by_prefix for name in ("ap", "auc"))
        return {"tags": len(entries)} | {
            key: fmean(entry[key] for entry in entries) if entries else None for key in keys
        }

    attributes = []
    for name, span in dataset.tags.spans.items():
        if len(rows := np.flatnonzero(label_mask[:, span].all(axis=1))):
            precision_at_1 = {
                f"{prefix}first_right": float(
                    truth[rows, span.start + scores[rows, span].argmax(axis=1)].mean()
                )
                for prefix, scores in scores_by_prefix.items()
            }
            means = compute_means([entry for entry in tag_entries if entry["attribute"] == name])
            attributes.append({"name": name} | means | precision_at_1)
    return {"overall": compute_means(tag_entries), "attributes": attributes, "tags": tag_entries}
