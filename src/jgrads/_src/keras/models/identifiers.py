"""Makes Python identifiers of the names in a file, which may be any text."""

import keyword
import unicodedata
from collections.abc import Iterable


def identifier(text: str, fallback: str) -> str:
    """`text` if it is a plain identifier. Otherwise, its letters and digits joined by "_"."""
    # Python reads identifiers in this normal form, so an attribute must have it to be found.
    letters = unicodedata.normalize("NFKC", text[:200])
    name = "".join(c if f"_{c}".isidentifier() else "_" for c in letters).lstrip("_")
    if not name.isidentifier() or name != unicodedata.normalize("NFKC", name):
        name = f"{fallback}_{name.encode('ascii', 'ignore').decode()}".rstrip("_")
    return f"{name}_" if keyword.iskeyword(name) else name


class Namespace:
    """Hands out identifiers that differ from each other and from the reserved ones."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self._taken, self._counts = set(reserved), dict[str, int]()

    def fresh(self, wanted: str) -> str:
        name = wanted
        while name in self._taken:
            self._counts[wanted] = self._counts.get(wanted, 0) + 1
            name = f"{wanted}_{self._counts[wanted]}"
        self._taken.add(name)
        return name

    def release(self, name: str) -> None:
        self._taken.discard(name)
