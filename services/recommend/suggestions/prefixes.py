"""Find the tags that complete a typed prefix."""

from bisect import bisect_left
from collections import defaultdict
from itertools import chain, takewhile

from timbrel.recommend.candidates import Candidates
from timbrel.vocabulary.spelling import compute_tag_key, join_words, split_tag_words
from timbrel.vocabulary.terms import load_terms
from timbrel.vocabulary.vocabulary import Vocabulary


class PrefixIndex:
    def __init__(self, candidates: Candidates, vocabulary: Vocabulary) -> None:
        lexicon_aliases, user_aliases = defaultdict(list), defaultdict(list)
        terms = load_terms()
        for key, term in terms.items():
            lexicon_aliases[term.key].append(key)
        for alias, name in vocabulary.aliases.items():
            user_aliases[compute_tag_key(name)].append(compute_tag_key(alias))
        names, others = [], []
        for index in map(int, chain(*candidates.indices.values())):
            words = split_tag_words(candidates.spellings[index].text)
            key = join_words(words)
            # The key of `drum and bass` has `n`, but `drum a` and `drum an` must match it too.
            spelled_out = join_words("and" if word == "n" else word for word in words)
            names += [(text, index) for text in {key, spelled_out}]
            endings = (join_words(words[start:]) for start in range(1, len(words)))
            term_key = terms[key].key if key in terms else key
            aliases = *lexicon_aliases[term_key], *user_aliases[key]
            others += [(text, index) for text in (*endings, *aliases)]
        self._tiers = sorted(names), sorted(others)

    def find_indices(self, prefix: str) -> list[int]:
        """Return the candidates whose name starts with `prefix`, ignoring case and punctuation.

        If there is none, return those with a later word or an alias that does.
        """
        # Alone, `and` is the start of a word such as `andean`.
        key = "and" if prefix.strip().casefold() == "and" else compute_tag_key(prefix)
        for entries in self._tiers:
            start = bisect_left(entries, (key,))
            if matches := list(takewhile(lambda entry: entry[0].startswith(key), entries[start:])):
                return [index for _, index in matches]
        return []
