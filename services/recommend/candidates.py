"""The tags that can be recommended: the model's, the vocabulary's and the encoders'."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache

import numpy as np

from timbrel.model.priors import list_encoder_tags
from timbrel.model.tags import ModelTags
from timbrel.model.vocabulary_tags import assign_tag_attributes
from timbrel.recommend.ranking_layout import RankingLayout
from timbrel.v1.song_pb2 import Tagging
from timbrel.vocabulary.conflicts import ConflictGraph
from timbrel.vocabulary.spelling import Spelling, compute_tag_key
from timbrel.vocabulary.vocabulary import Vocabulary

# The encoders' tags leave an attribute once this many songs are labelled in it.
MIN_SONGS_WITHOUT_ENCODER_TAGS = 20


class Candidates:
    """A candidate's index is its code in the model. The prior-only tags follow the model's.

    `labelled_counts` has the number of labelled songs by attribute, where the model records it.
    `extra_tags`, each an (attribute, name), join the encoders' tags whatever those numbers are.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        model_tags: ModelTags | None,
        labelled_counts: Mapping[str, int],
        *,
        includes_priors: bool,
        extra_tags: Iterable[tuple[str, str]] = (),
    ) -> None:
        self._vocabulary, self._model_tags = vocabulary, model_tags
        self.spellings = list(model_tags.spellings) if model_tags else []
        self.model_tag_count = len(self.spellings)
        # Each as (attribute, name), in index order.
        self.prior_tags: list[tuple[str, str]] = []
        self._indices: dict[str, list[int]] = defaultdict(list)
        unmatched_tags = self._add_model_tags()
        if includes_priors:
            self._add_vocabulary_tags(unmatched_tags)
            if not vocabulary.is_closed:
                self._add_encoder_tags(labelled_counts)
                self._add_new_tags(extra_tags, vocabulary.attributes if extra_tags else ())
        self.indices = {name: np.array(indices) for name, indices in self._indices.items()}
        self.get_layout = lru_cache(16)(self._build_layout)

    @cached_property
    def conflicts(self) -> ConflictGraph:
        return ConflictGraph(self.spellings)

    def describe_tag(self, index: int) -> tuple[str, str]:
        """Return a candidate's name and source."""
        return self.spellings[index].text, self.get_source(index)

    def get_source(self, index: int) -> str:
        return "catalogue" if index < self.model_tag_count else "pretrained"

    def _build_layout(self, attributes: tuple[str, ...], top_n: int | None) -> RankingLayout:
        indices = {name: self.indices[name] for name in attributes if name in self.indices}
        return RankingLayout(indices, top_n, len(self.spellings))

    def find_rejected_indices(self, rejections: Sequence[Tagging]) -> list[int]:
        """Return the candidates that are a spelling or an alias of one of `rejections`."""
        spellings = [Spelling(tag.text, tag.attribute or None) for tag in rejections]
        # The model's vocabulary may have aliases that the current one lacks.
        indices = self._model_tags.find_codes(spellings) if self._model_tags else []
        for spelling in spellings:
            attributes = None, spelling.attribute, self._vocabulary.apply_rules(spelling).attribute
            indices += (
                index
                for index in self._by_identity.get(self._vocabulary.identify_tag(spelling.text), ())
                if spelling.attribute is None or self.spellings[index].attribute in attributes
            )
        return indices

    @cached_property
    def _by_identity(self) -> dict[str, list[int]]:
        indices = defaultdict(list)
        for index, spelling in enumerate(self.spellings):
            indices[self._vocabulary.identify_tag(spelling.text)].append(index)
        return indices

    def _add_model_tags(self) -> Iterable[str]:
        """Return the vocabulary's tags that the model lacks."""
        unmatched_tags = {compute_tag_key(name): name for name in self._vocabulary.list_tags()}
        for attribute, code in self._iterate_model_codes():
            spelling, name = self.spellings[code], None
            if unmatched_tags:
                ruled = self._vocabulary.apply_rules(spelling)
                if ruled.attribute in (None, attribute):
                    name = unmatched_tags.pop(compute_tag_key(ruled.text), None)
            if not self._vocabulary.is_closed:
                self._indices[attribute].append(code)
            elif name and attribute in self._vocabulary.attributes:
                self._indices[attribute].append(code)
                self.spellings[code] = Spelling(name, spelling.attribute)
        return unmatched_tags.values()

    def _iterate_model_codes(self) -> Iterator[tuple[str, int]]:
        for attribute, span in self._model_tags.spans.items() if self._model_tags else ():
            yield from ((attribute, code) for code in range(span.start, span.stop))

    def _add_vocabulary_tags(self, names: Iterable[str]) -> None:
        attributes = assign_tag_attributes(self._vocabulary)
        for name in names:
            if attribute := attributes[name]:
                self._add_prior_tag(attribute, self._vocabulary.apply_rules(Spelling(name)))

    def _add_encoder_tags(self, labelled_counts: Mapping[str, int]) -> None:
        vocabulary = self._vocabulary
        # Format 1 has no counts. The sum over the attribute's tags is an upper bound.
        counts: dict[str, int] = defaultdict(int)
        for tag in self._model_tags.tagset.tags if self._model_tags else ():
            counts[tag.attribute or ""] += tag.songs
        counts.update(labelled_counts)
        attributes = {
            name for name in vocabulary.attributes if counts[name] < MIN_SONGS_WITHOUT_ENCODER_TAGS
        }
        self._add_new_tags(list_encoder_tags(), attributes)

    def _add_new_tags(self, tags: Iterable[tuple[str, str]], attributes: Collection[str]) -> None:
        """Add those of `tags` that are in `attributes`, and are not candidates yet."""
        if not attributes:
            return
        vocabulary = self._vocabulary
        identities = {
            vocabulary.identify_tag(self.spellings[index].text)
            for indices in self._indices.values()
            for index in indices
        }
        for default_attribute, name in tags:
            spelling = vocabulary.apply_rules(Spelling(name))
            attribute = default_attribute if spelling.attribute is None else spelling.attribute
            identity = vocabulary.identify_tag(name)
            if attribute in attributes and identity not in identities:
                identities.add(identity)
                self._add_prior_tag(attribute, spelling)

    def _add_prior_tag(self, attribute: str, spelling: Spelling) -> None:
        self._indices[attribute].append(len(self.spellings))
        self.spellings.append(spelling)
        self.prior_tags.append((attribute, spelling.text))
