"""Stand-ins for the tool names and call ids that a provider would refuse."""

import re
from collections.abc import Callable, Container
from functools import lru_cache
lazy from hashlib import sha256

Accepts = Callable[[str], object]


@lru_cache(64)
def matcher(pattern: str) -> Accepts:
    return re.compile(pattern, re.DOTALL).fullmatch


def digest(text: str) -> str:
    return sha256(text.encode("utf-8", "surrogatepass")).hexdigest()


def alias(name: str, accepts: Accepts, taken: Container[str] = ()) -> str:
    """A legal name that depends on `name` alone, unless that one is `taken`.

    >>> alias("files/read", matcher("[a-z0-9_]{1,64}"))
    'files_read_2b7331'
    """
    stem = re.sub(r"[^a-zA-Z0-9_]+", "_", name).strip("_")
    stem = stem if stem[:1].isalpha() else f"tool_{stem}".rstrip("_")
    mark = digest(name)
    length = next((n for n in range(57, 1, -1) if accepts(f"{stem[:n]}_{mark[:6]}")), 1)
    while (candidate := f"{stem[:length]}_{mark[:6]}") in taken:
        mark = digest(mark)
    return candidate


class CallIds:
    """Hands out legal ids, each once. What it gives depends only on what it gave before."""

    def __init__(self, accepts: Accepts) -> None:
        self.taken: set[str] = set()
        self._accepts = accepts
        self._uses: dict[str, int] = {}

    def take(self, wanted: str) -> str:
        """`wanted` if it is legal and free, and else a stand-in."""
        given = wanted
        if wanted in self.taken or not self._accepts(wanted):
            while given == wanted or given in self.taken:
                use = self._uses[wanted] = self._uses.get(wanted, 0) + 1
                mark = digest(f"{use}:{wanted}")
                # Nine letters and digits is the narrowest form that any provider demands.
                given = usual if self._accepts(usual := f"call_{mark[:24]}") else mark[:9]
        if given:
            self.taken.add(given)
        return given
