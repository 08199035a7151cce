"""Intervals and a paired test. The unit is always the case, since its repeats are alike."""

import math
import random
from collections import Counter
from collections.abc import Callable, Hashable, Sequence

Interval = tuple[float, float]

_Z = 1.959963984540054
_RESAMPLES = 400


def wilson(share: float, count: int) -> Interval:
    """Wilson's 95% interval for a share of `count` cases.

    >>> [round(end, 3) for end in wilson(0.8, 10)]
    [0.49, 0.943]
    """
    weight = _Z**2 / count
    centre = (share + weight / 2) / (1 + weight)
    reach = _Z * math.sqrt(share * (1 - share) / count + weight / (4 * count)) / (1 + weight)
    return max(0.0, min(share, centre - reach)), min(1.0, max(share, centre + reach))


def bootstrap[T: Hashable](
    items: Sequence[T], statistic: Callable[[Counter[T]], float]
) -> Interval:
    """A seeded 95% percentile interval for a statistic of how often each item occurs."""
    kinds = {item: number for number, item in enumerate(dict.fromkeys(items))}
    numbers, named, choose = [kinds[item] for item in items], list(kinds), random.Random(0).choices
    values = []
    for _ in range(_RESAMPLES):
        drawn = Counter(choose(numbers, k=len(numbers)))
        values.append(statistic(Counter({named[number]: n for number, n in drawn.items()})))
    values.sort()
    tail = _RESAMPLES // 40
    return values[tail], values[-1 - tail]


def sign_test(worse: int, better: int) -> float:
    """The two-sided chance of a split this uneven, were the changes noise (exact McNemar).

    >>> sign_test(6, 0)
    0.03125
    """
    count, ways, tail = worse + better, 1, 0
    for taken in range(min(worse, better) + 1):
        tail += ways
        ways = ways * (count - taken) // (taken + 1)
    return min(1.0, 2 * tail / (1 << count))


def percentile(values: Sequence[float], share: float) -> float | None:
    """The nearest-rank percentile."""
    return sorted(values)[math.ceil(share * len(values)) - 1] if values else None
