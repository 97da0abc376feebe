"""The apostrophe that keeps a spreadsheet from evaluating a CSV cell as a formula."""

import re

# A signed number or a lone sign is no formula. Text that is already escaped is escaped again, so
# that unescaping is exact.
_FORMULA = re.compile(r"'*+(?! *[-+](?:\d+(?:\.\d+)?)?\Z) *[-=+@\t\r]")


def escape_formula(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
