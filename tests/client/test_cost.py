import pytest

from toolwire.client.cost import cost
from toolwire.core.replies import Attempt, Usage
from toolwire.profiles.providers import providers

# Dollars a million tokens: 1 input, 5 output, 0.10 cache read, 1.25 cache write.
HAIKU = "anthropic:claude-haiku-4-5"
PAID = Attempt(HAIKU, Usage(1000, 100), 1)


def test_p44_each_token_is_priced_once():
    usage = Usage(1000, 100, cached_tokens=900, cache_write_tokens=80, reasoning_tokens=60)
    expected = (20 * 1 + 900 * 0.1 + 80 * 1.25 + 100 * 5) / 1e6
    assert cost([Attempt(HAIKU, usage, 1)]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        pytest.param(PAID, 0.003, id="sum"),
        pytest.param(Attempt(HAIKU, Usage(1000, 0), 1, "BadReplyError"), 0.0025, id="cut-stream"),
        pytest.param(Attempt("ollama:m", Usage(), 1, "NetworkError"), 0.0015, id="unreached"),
        pytest.param(Attempt("openai:unlisted", Usage(1, 1), 1), None, id="unlisted"),
        pytest.param(Attempt("local", Usage(1, 1), 1), None, id="local"),
        pytest.param(Attempt(HAIKU, Usage(), 1), None, id="no-usage-reported"),
        pytest.param(Attempt(HAIKU, Usage(1, 1, 9), 1), None, id="contradictory"),
    ],
)
def test_unknown_is_none_and_never_zero(other, expected):
    assert cost([PAID, other]) == pytest.approx(expected)


def test_every_price_list_exists():
    from genai_prices.data_snapshot import get_snapshot

    named = {provider.prices for provider in providers().values()} - {None}
    assert named <= {provider.id for provider in get_snapshot().providers}
