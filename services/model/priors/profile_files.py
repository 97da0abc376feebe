"""Read the model-labelled profiles in `data/`. docs/priors.md describes the format."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from timbrel.model.priors.outputs import load_output_table, read_data_lines
from timbrel.model.priors.profile import Profile, normalise_weights
from timbrel.vocabulary.spelling import compute_tag_key
from timbrel.vocabulary.terms import DEFAULT_ATTRIBUTES, find_term, parse_years

# One file each. A term in several files takes the first, unless the caller's attribute has it.
PROFILE_KINDS = ("mood", "instrument", "genre", "vocal", "era", "usage", "modifier", "axis")


@dataclass(frozen=True, slots=True)
class Definition:
    """One line of a data file, with the directives that are in effect there."""

    formula: str
    kind: str
    rate: float
    speech_rate: float


class ProfileLibrary:
    """The data files' profiles. A formula is evaluated on first use."""

    def __init__(self) -> None:
        self.names: dict[str, list[str]] = {kind: [] for kind in PROFILE_KINDS}
        self.competitors: dict[str, list[str]] = {}  # by attribute
        self._definitions: dict[str, dict[str, Definition]] = {}  # by key, then kind
        self._profiles: dict[Definition, Profile] = {}
        for kind in PROFILE_KINDS:
            self._read_file(kind)

    def find_profile(self, name: str, attribute: str) -> Profile | None:
        """Return the profile of a listed term or its alias, in its sense under `attribute`."""
        return self._find_by_key(_compute_term_key(name), attribute)

    def get_profile(self, name: str, kind: str) -> Profile:
        """Return the profile of a term or axis that must exist. Raise KeyError otherwise."""
        if profile := self._find_by_key(_compute_definition_key(name), kind):
            return profile
        raise KeyError(f"No profile is defined for {name!r}, which {kind}.txt refers to.")

    def _read_file(self, kind: str) -> None:
        rate = speech_rate = 0.0
        for line in read_data_lines(kind):
            match line.split(" ", 1):
                case "@rate", value:
                    rate = float(value)
                case "@speech", value:
                    speech_rate = float(value)
                case "@competitors", value:
                    self.competitors[kind] = value.split(", ")
                case _:
                    names, formula = line.split(" = ")
                    definition = Definition(formula, kind, rate, speech_rate)
                    for name in names.split(" | "):
                        self.names[kind].append(name)
                        key = _compute_definition_key(name)
                        self._definitions.setdefault(key, {})[kind] = definition

    def _find_by_key(self, key: str, kind: str) -> Profile | None:
        senses = self._definitions.get(key)
        if not senses:
            return None
        definition = senses.get(kind) or next(iter(senses.values()))
        if definition not in self._profiles:
            self._profiles[definition] = self._evaluate_formula(definition)
        return self._profiles[definition]

    def _evaluate_formula(self, definition: Definition) -> Profile:
        columns = load_output_table().columns
        weights = np.zeros(len(columns))
        for name, factor in parse_formula(definition.formula):
            if ":" in name:
                weights[columns[name]] += factor
            else:
                weights += factor * self.get_profile(name, definition.kind).weights
        return Profile(
            normalise_weights(weights), definition.kind, definition.rate, definition.speech_rate
        )


@cache
def load_profile_library() -> ProfileLibrary:
    return ProfileLibrary()


def parse_formula(formula: str) -> list[tuple[str, float]]:
    """Return the name and signed factor of each operand in, say, `calm*2, -mtt:loud`."""
    operands = []
    for operand in formula.split(", "):
        name, _, factor = operand.removeprefix("-").partition("*")
        operands.append((name, float(factor or 1) * (-1 if operand.startswith("-") else 1)))
    return operands


def list_output_names() -> set[str]:
    """Return the outputs that any formula names, such as "mtt:slow"."""
    lines = (line for kind in PROFILE_KINDS for line in read_data_lines(kind))
    formulas = (line.partition(" = ")[2] for line in lines)
    return {name for formula in formulas for name, _ in parse_formula(formula) if ":" in name}


def list_encoder_tags() -> list[tuple[str, str]]:
    """Return the encoders' own music tags, each as its attribute and its name in the lexicon."""
    rows = [line.split(" = ") for line in read_data_lines("encoder_tags")]
    return [
        (attribute, name)
        for attribute in DEFAULT_ATTRIBUTES
        for row_attribute, names in rows
        if row_attribute == attribute
        for name in names.split(", ")
    ]


def _compute_definition_key(name: str) -> str:
    """Return an axis's name as it is, so that no user's tag can match it; else the term's key."""
    return name if name.startswith("_") else _compute_term_key(name)


def _compute_term_key(name: str) -> str:
    """Return the key that a term shares with its aliases, and a year with its decade."""
    key = compute_tag_key(name)
    if term := find_term(key):
        key = term.key
    return f"{years.start // 10}0s" if (years := parse_years(key)) else key
