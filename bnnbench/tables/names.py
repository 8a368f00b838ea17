"""Finding a column by a name that a person typed."""

import unicodedata
from collections.abc import Iterable


def match_name(name: str, names: Iterable[str]) -> str | None:
    """`name` itself, or the only one that differs from it just in case and spacing."""
    names = list(names)
    if name in names:
        return name
    alike = [other for other in names if folded(other) == folded(name)]
    return alike[0] if len(alike) == 1 else None


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
