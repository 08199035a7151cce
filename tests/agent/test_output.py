import asyncio
import datetime

import pydantic
import pytest

import toolwire as tw
from tests.driving import DIALECTS, calls
from toolwire.testing import Say


class Invoice(pydantic.BaseModel):
    total: int = pydantic.Field(ge=0)
    due: datetime.date
    note: str = "none"

    @pydantic.field_validator("total")
    @classmethod
    def lucky(cls, total):
        if total == 13:
            raise ValueError("13 is not allowed")
        return total


GOOD = '{"total": 5, "due": "2027-01-31", "note": "rush"}'
INVOICE = Invoice(total=5, due="2027-01-31", note="rush")


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (GOOD.replace("5", "-5"), "/total"),
        (GOOD.replace("5", "13"), "13 is not allowed"),
        (GOOD.replace("01-31", "02-31"), "/due"),
        (f"Here you are: {GOOD}", "no other text"),
    ],
)
def test_an_invalid_answer_goes_back_with_its_problems(mock_provider, dialect, bad, words):
    mock_provider.script(bad, f"```json\n{GOOD}\n```")
    assert tw.extract(mock_provider.model(dialect), "An invoice.", Invoice) == INVOICE
    assert words in str(mock_provider.requests[1].body)


@pytest.mark.parametrize(
    ("dialect", "field"),
    [
        ("openai-chat", "response_format"),
        ("openai-responses", "text"),
        ("anthropic", "output_config"),
        ("gemini", "generationConfig"),
    ],
)
def test_the_providers_own_mode_is_used(mock_provider, dialect, field):
    assert asyncio.run(tw.aextract(mock_provider.model(dialect), "An invoice.", Invoice)).total >= 0
    assert "due" in str(mock_provider.requests[0].body[field])


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    ("kind", "built"), [(list[int], list), (dict[str, int], dict), (bool, bool)]
)
def test_an_output_need_not_be_an_object(mock_provider, dialect, kind, built):
    assert type(tw.extract(mock_provider.model(dialect), "Go.", kind)) is built


@pytest.mark.parametrize("model", [*DIALECTS, "gemini:gemini-2.5-flash"])
def test_tools_then_a_typed_answer_that_a_store_keeps(mock_provider, tmp_path, model):
    mock_provider.script(calls("look"), GOOD)
    look = tw.tool(lambda: "total 5", name="look")
    agent = tw.Agent(mock_provider.model(model), [look], output=Invoice, store=tmp_path / "r.db")
    assert [agent.run("Go.", run_id="r").output for _ in range(2)] == [INVOICE, INVOICE]


@pytest.mark.parametrize(
    ("step", "reason", "requests"),
    [(Say("{}"), "invalid_reply", 3), (Say(GOOD, stop="length"), "max_tokens", 1)],
)
def test_no_valid_answer_is_an_error(mock_provider, step, reason, requests):
    mock_provider.responder = lambda _: step
    with pytest.raises(tw.RunError) as caught:
        tw.extract(mock_provider.model("anthropic"), "Go.", Invoice)
    assert (caught.value.reason, len(caught.value.run.attempts)) == (reason, requests)
    assert caught.value.run.text == step.text
