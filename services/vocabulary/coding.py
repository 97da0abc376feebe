"""Encode a catalogue's raw spellings as tags with codes and attributes."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.numerics.binary_matrix import BinaryMatrix
from timbrel.vocabulary.cooccurrence import find_correlated_tags, find_secondary_senses
from timbrel.vocabulary.lexicon import compute_artist_keys
from timbrel.vocabulary.merging import MergedTag, merge_spellings
from timbrel.vocabulary.spelling import Spelling
from timbrel.vocabulary.tagset import Tag, TagSet
from timbrel.vocabulary.vocabulary import Vocabulary


def encode_tags(
    spellings: Sequence[Spelling],
    song_spellings: BinaryMatrix,
    vocabulary: Vocabulary,
    artists: Collection[str],
) -> tuple[TagSet, BinaryMatrix]:
    """Return the tags in use and a song x tag matrix. `artists` holds unnormalised names."""
    counts = song_spellings.count_columns().tolist()
    spelling_counts: Counter[Spelling] = Counter()
    for spelling, count in zip(spellings, counts, strict=True):
        if count and spelling.text.strip():
            spelling_counts[spelling] += count

    declared, free = merge_spellings(spelling_counts, vocabulary, compute_artist_keys(artists))
    merged_tags = list(dict.fromkeys([*declared.values(), *free.values()]))
    song_tags = song_spellings.map_columns(
        _find_tag_indices(spellings, merged_tags), len(merged_tags)
    )

    song_counts = song_tags.count_columns().tolist()
    names = [tag.name for tag in merged_tags]
    order = sorted(range(len(merged_tags)), key=lambda index: (-song_counts[index], names[index]))
    merged_tags = [merged_tags[index] for index in order]
    song_tags = song_tags.map_columns(np.argsort(order).astype(np.int32), len(order))

    tags = tuple(
        Tag(
            names[index],
            attribute if attribute in vocabulary.attributes else None,
            song_counts[index],
        )
        for index, attribute in zip(order, _assign_attributes(merged_tags, song_tags), strict=True)
    )
    codes = {tag: code for code, tag in enumerate(merged_tags)}
    declared_codes: dict[str, dict[str, int]] = defaultdict(dict)
    for (attribute, key), tag in declared.items():
        declared_codes[attribute][key] = codes[tag]
    free_codes = {key: codes[tag] for key, tag in free.items()}
    return TagSet(vocabulary, tags, dict(declared_codes), free_codes), song_tags


def _find_tag_indices(spellings: Sequence[Spelling], merged_tags: Sequence[MergedTag]) -> Array:
    """Return the index of each spelling's tag, or -1 if it has none."""
    tag_indices = {
        spelling: index for index, tag in enumerate(merged_tags) for spelling in tag.spellings
    }
    return np.array([tag_indices.get(spelling, -1) for spelling in spellings], np.int32)


def _assign_attributes(
    merged_tags: Sequence[MergedTag], song_tags: BinaryMatrix
) -> list[str | None]:
    """Return each tag's attribute: declared, else from the lexicon, else from co-occurrence."""
    attributes = [tag.attribute for tag in merged_tags]
    for code, attribute in find_secondary_senses([tag.parsed for tag in merged_tags], song_tags):
        if merged_tags[code].declared is None:
            attributes[code] = attribute
    known_codes = [code for code, attribute in enumerate(attributes) if attribute]
    # ASCII tags are excluded: an unknown one that correlates with a known tag is as often one
    # user's private label as a translation.
    non_ascii_codes = [
        code
        for code, tag in enumerate(merged_tags)
        if tag.declared is None and tag.parsed.kind == "unknown" and not tag.parsed.key.isascii()
    ]
    for code, correlated_code in find_correlated_tags(non_ascii_codes, known_codes, song_tags):
        attributes[code] = attributes[correlated_code]
    return attributes
