"""Resolve a query's words to tags, each with the source of its scores."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np

from timbrel.common.core.settings import Settings
from timbrel.index.search import levels
from timbrel.model.bulk_scorer import BulkScorer
from timbrel.model.pretrained import PRETRAINED_SIZES
from timbrel.model.priors import TagPriors, build_tag_priors, list_encoder_tags
from timbrel.model.priors.compounds import NEGATIONS, split_alternatives
from timbrel.model.priors.profile_files import load_profile_library
from timbrel.vocabulary.lexicon import parse_tag
from timbrel.vocabulary.spelling import Spelling, split_tag_words
from timbrel.vocabulary.vocabulary import Vocabulary

# A song has a tag if its log odds exceed the tag's base rate by this margin, or are positive.
# The priors of these attributes vary more between songs than those of moods do.
_MARGINS = {"genre": 1.25, "instrument": 1.25, "vocal": 1.25, "era": 1.0}
_DEFAULT_MARGIN = 0.5
_MAX_CACHED_TAGS = 1024


@dataclass(frozen=True)
class QueryTag:
    """It is scored by the model if it has a `model_column`, and otherwise by `priors`, if any."""

    identity: str
    name: str = field(compare=False)
    attribute: str = field(compare=False)
    threshold: int = field(default=levels.IMPLIED, compare=False)  # The least level that matches.
    model_column: int | None = field(default=None, compare=False)
    priors: TagPriors | None = field(default=None, compare=False)
    prior_index: int = field(default=0, compare=False)

    @property
    def is_scored(self) -> bool:
        return self.model_column is not None or self.priors is not None


@dataclass(frozen=True, slots=True)
class SpellingInfo:
    """`implied_identities` are those of the broader tags: `rock` for `hard rock` or `pop/rock`."""

    identity: str
    name: str
    attribute: str
    is_blocked: bool
    implied_identities: frozenset[str]


class TagResolver:
    """Valid for one vocabulary and one model."""

    def __init__(
        self, vocabulary: Vocabulary, scorer: BulkScorer | None, settings: Settings
    ) -> None:
        self.vocabulary, self._scorer, self._settings = vocabulary, scorer, settings
        self._tags: dict[str, QueryTag] = {}
        self.identify_tag = lru_cache(1 << 14)(vocabulary.identify_tag)
        self.describe_spelling = lru_cache(1 << 14)(self._describe_spelling)

    def is_listed(self, text: str) -> bool:
        """Return whether the model, the vocabulary or the profiles name the tag `text`."""
        identity = self.identify_tag(text)
        return (
            identity in self._model_columns
            or identity in self._vocabulary_identities
            or load_profile_library().find_profile(text, "") is not None
        )

    def list_scored_names(self, *, include_priors: bool) -> list[str]:
        """Return the tags that are recommended: the model's, the vocabulary's and the encoders'."""
        names = self.vocabulary.list_tags()
        if self._scorer and not self.vocabulary.is_closed:
            names += [tag.name for tag in sorted(self._scorer.tags, key=lambda tag: -tag.songs)]
        if include_priors and not self.vocabulary.is_closed:
            names += [name for _, name in list_encoder_tags()]
        return names

    def resolve_tags(self, names: Iterable[str], *, include_priors: bool) -> list[QueryTag]:
        """Without `include_priors`, a tag that the model lacks has no scores."""
        infos = [self.describe_spelling(name, "") for name in names]
        if len(self._tags) > _MAX_CACHED_TAGS:
            self._tags = {}
        tags = self._tags
        missing = {info.identity: info for info in infos if info.identity not in tags}
        for identity in missing.keys() & self._model_columns.keys():
            tags[identity] = self._build_model_tag(missing.pop(identity))
        if missing and include_priors:
            tags |= {tag.identity: tag for tag in self._build_prior_tags(list(missing.values()))}
        return [_apply_display_name(tags.get(info.identity), info) for info in infos]

    def _describe_spelling(self, text: str, attribute: str) -> SpellingInfo:
        spelling = self.vocabulary.apply_rules(Spelling(text, attribute or None))
        kind, words = parse_tag(spelling.text).kind, split_tag_words(spelling.text)
        implied_names = []
        if len(words) > 1 and NEGATIONS.isdisjoint(words):
            endings = (" ".join(words[start:]) for start in range(1, len(words)))
            implied_names = [ending for ending in endings if parse_tag(ending).attribute == kind]
            implied_names += split_alternatives(spelling.text)
        return SpellingInfo(
            self.identify_tag(text),
            spelling.text,
            spelling.attribute or self.vocabulary.find_attribute(text) or "",
            spelling.attribute == "",
            frozenset(map(self.identify_tag, implied_names)),
        )

    @cached_property
    def _model_columns(self) -> dict[str, int]:
        """Of the model's tags that share an identity, the most frequent one is used."""
        tags = self._scorer.tags if self._scorer else []
        columns = sorted(range(len(tags)), key=lambda column: tags[column].songs)
        return {self.identify_tag(tags[column].name): column for column in columns}

    @cached_property
    def _vocabulary_identities(self) -> set[str]:
        return set(map(self.identify_tag, self.vocabulary.list_tags()))

    def _build_model_tag(self, info: SpellingInfo) -> QueryTag:
        assert self._scorer
        column = self._model_columns[info.identity]
        tag, base_logit = self._scorer.tags[column], self._scorer.base_logits[column]
        # A regression without evidence returns the base rate, which must not match.
        threshold = _compute_threshold(base_logit, tag.attribute or "", min_margin=0.1)
        return QueryTag(info.identity, tag.name, tag.attribute or "", threshold, column)

    def _build_prior_tags(self, infos: Sequence[SpellingInfo]) -> list[QueryTag]:
        names = [(info.attribute, info.name) for info in infos]
        priors = build_tag_priors(names, PRETRAINED_SIZES, self._settings, self.vocabulary)
        tags = []
        for index, info in enumerate(infos):
            if priors.is_usable[index]:
                threshold = _compute_threshold(priors.biases[index], info.attribute)
                tags.append(
                    QueryTag(
                        info.identity, info.name, info.attribute, threshold, None, priors, index
                    )
                )
            else:
                tags.append(QueryTag(info.identity, info.name, info.attribute))
        return tags


def _apply_display_name(tag: QueryTag | None, info: SpellingInfo) -> QueryTag:
    """A model's tag keeps the catalogue's spelling, and any other takes the query's."""
    if tag is None:
        return QueryTag(info.identity, info.name, info.attribute)
    return tag if tag.model_column is not None else replace(tag, name=info.name)


def _compute_threshold(base_logit: float, attribute: str, min_margin: float = -np.inf) -> int:
    logit = min(base_logit + _MARGINS.get(attribute, _DEFAULT_MARGIN), 0)
    return int(levels.quantise_logits(np.array([max(logit, base_logit + min_margin)]))[0])
