"""What requests cost, from the price list that ships with genai-prices."""

from collections.abc import Iterable
from functools import lru_cache
from math import fsum

lazy import genai_prices

from toolwire.core.replies import Attempt, Usage
from toolwire.profiles.providers import providers


def cost(attempts: Iterable[Attempt]) -> float | None:
    """US dollars at list prices, or None if any reply's price or usage is unknown.

    A request that failed without using a token counts for nothing.

    >>> cost([Attempt("ollama:qwen3", Usage(10, 5), 0.1)]) is None
    True
    """
    attempts = list(attempts)
    prices = [
        _price(one.model, one.usage) for one in attempts if not one.error or one.usage != Usage()
    ]
    known = [price for price in prices if price]
    return None if len(known) < len(prices) or (attempts and not known) else fsum(known)


@lru_cache(maxsize=4096)
def _price(spec: str, usage: Usage) -> float | None:
    """Each request is priced apart, since a long one may fall in a dearer tier."""
    prefix, _, name = spec.partition(":")
    provider = providers().get(prefix)
    if provider is None or provider.prices is None:
        return None
    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cached_tokens,
        cache_write_tokens=usage.cache_write_tokens,
    )
    name = name.removeprefix(provider.model_prefix)
    try:
        return float(genai_prices.calc_price(tokens, name, provider_id=provider.prices).total_price)
    except LookupError, ValueError:  # An unlisted model, or counts that contradict each other.
        return None
