"""The price of each of very many requests, from a few questions to the price list."""

from functools import lru_cache
from math import isclose

from toolwire.client.cost import cost
from toolwire.core.replies import Attempt, Usage

_BAND = 1000


def price(attempt: Attempt) -> float | None:
    """What `cost` gives for this one request."""
    usage = attempt.usage
    if usage.input_tokens >= max(1, usage.cached_tokens + usage.cache_write_tokens):
        rates = _rates(attempt.model, -(-usage.input_tokens // _BAND) * _BAND)
        if rates is None:
            return None
        if rates:
            return (
                rates[0] * usage.input_tokens
                + rates[1] * usage.output_tokens
                + rates[2] * usage.cached_tokens
                + rates[3] * usage.cache_write_tokens
            )
    return cost([attempt])


@lru_cache(maxsize=8192)
def _rates(model: str, top: int) -> tuple[float, ...] | None:
    """Dollars per token for inputs in the band up to `top`, the cache's as a change to input's.

    None if the model has no price; empty if a tier begins in the band or requests have a fee.
    """

    def at(*counts: int) -> float:
        return cost([Attempt(model, Usage(*counts), 0)]) or 0.0

    if not (base := at(top)):
        return None
    bottom = top - _BAND + 1
    if not isclose(base / top, at(bottom) / bottom):
        return ()
    changes = at(top, top), at(top, 0, top), at(top, 0, 0, top)
    return base / top, *((each - base) / top for each in changes)
