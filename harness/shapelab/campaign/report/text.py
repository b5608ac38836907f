"""Text from a store, made fit to show."""

import re

# Characters that XML forbids, and those that would hide or reorder the text around them.
_UNFIT = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    """Each such character becomes its Python escape."""
    return _UNFIT.sub(lambda match: ascii(match[0])[1:-1], text)
