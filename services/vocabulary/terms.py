"""The lexicon's model-labelled word lists in `data/`, and the terms that follow a pattern."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from timbrel.vocabulary.spelling import compute_tag_key

DEFAULT_ATTRIBUTES = ("genre", "mood", "instrument", "vocal", "era", "usage")
# Each kind has a file of its name, whose first lines describe it.
KINDS = (*DEFAULT_ATTRIBUTES, "place", "modifier", "topic", "filler", "junk")

_YEAR = re.compile(r"19\d\d|20[0-3]\d")
_DECADE = re.compile(
    r"(?:the|anos|anni|annees|los)?(1[5-9]|20)?(\d0)(?:s|ies|er|ern|erjahre|tal|talet|е|х|年代)"  # noqa: RUF001
    r"|(?:anos|anni|annees|los|lata)(19|20)?(\d0)"
)


@dataclass(frozen=True, slots=True)
class Term:
    """A known word or phrase. Its aliases share its key."""

    key: str
    kind: str


def read_data_rows(name: str) -> Iterator[list[str]]:
    """Yield the lines of `data/{name}.txt`, split at `|`."""
    text = (files("timbrel.vocabulary") / "data" / f"{name}.txt").read_text(encoding="utf-8")
    for line in text.splitlines():
        if line and not line.startswith("#"):
            yield [cell.strip() for cell in line.split("|")]


@cache
def load_terms() -> dict[str, Term]:
    """Return every listed term, indexed by its key and by the keys of its aliases."""
    terms: dict[str, Term] = {}
    for kind in KINDS:
        for row in read_data_rows(kind):
            keys = [compute_tag_key(text) for text in row]
            terms.update(dict.fromkeys(keys, Term(keys[0], kind)))
    return terms


def find_term(key: str) -> Term | None:
    """Return the listed term (singular or plural), year or decade that has `key`."""
    terms = load_terms()
    if term := terms.get(key):
        return term
    if key.endswith("s") and (term := terms.get(key[:-1])):
        return term if term.kind in ("genre", "instrument", "vocal", "filler", "junk") else None
    if key.isalpha():
        return None
    if _YEAR.fullmatch(key):
        return Term(key, "era")
    if match := _DECADE.fullmatch(key):
        decade = match[2] or match[4]
        century = match[1] or match[3] or ("20" if decade <= "20" else "19")
        return Term(f"{century}{decade}s", "era")
    return None


def parse_years(key: str) -> range:
    """Return the years that a year's or decade's canonical `key` covers; else an empty range."""
    if not re.fullmatch(r"(1[5-9]|20)\d(\d|0s)", key):
        return range(0)
    first_year = int(key[:4])
    return range(first_year, first_year + (10 if key.endswith("s") else 1))
