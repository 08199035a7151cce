"""One request for each feature that a profile may be wrong about, with no emulation or retry."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from toolwire.client.link import Link, Sent
from toolwire.client.model import Model, as_model
from toolwire.core.errors import BadRequestError, RunError
from toolwire.core.flow import drive
from toolwire.core.json import JSON
from toolwire.core.messages import Message, Role, Text
from toolwire.core.replies import Reply
from toolwire.core.requests import OutputFormat, Request, Settings
from toolwire.core.tools import Declaration, ToolChoice
from toolwire.porting.plan import Plan
from toolwire.profiles.profile import Profile

#: The cap on each reply, unless the model was given its own.
MAX_TOKENS = 512

Seen = Literal["works", "ignored", "refused", "unclear"]


def _object(name: str, schema: JSON) -> JSON:
    properties = {name: schema}
    return {"type": "object", "properties": properties, "required": [name]}


def _saying(*turns: tuple[Role, str], **fields: Any) -> Request:
    return Request(messages=[Message(role, (Text(text),)) for role, text in turns], **fields)


_CITY = _object("city", {"type": "string"})
_TOOLS = (
    Declaration("get_weather", "Get the current weather for a city.", _CITY, strict=False),
    Declaration("get_time", "Get the current time in a city.", _CITY, strict=False),
)
_CODE = OutputFormat(_object("code", {"type": "string", "enum": ["k7"]}), strict=True)
_WEATHER: tuple[Role, str] = ("user", "What is the weather in Tokyo and Osaka?")
_HELLO: tuple[Role, str] = ("user", "Say hello.")


@dataclass(frozen=True)
class _Probe:
    feature: str
    request: Request
    #: Whether a finished reply shows the feature at work.
    shows: Callable[[Reply], bool]
    rule: str
    #: The rule's value where the feature works, and where it does not.
    values: tuple[Any, Any]
    #: Whether a value of the rule says that the feature works, if not only the first of `values`.
    claims: Callable[[Any], bool] | None = None
    #: The feature without which this request proves nothing.
    needs: str | None = None


def _names(reply: Reply) -> list[str]:
    return [call.name for call in reply.calls]


_PARALLEL, _OUTPUT = "parallel calls", "output schema"
_PROBES = (
    _Probe(
        "a demanded call",
        _saying(_HELLO, tools=_TOOLS, choice=ToolChoice("any")),
        lambda reply: bool(reply.calls),
        "forced_choice",
        ("native", "words"),
        lambda value: value in ("native", "without-reasoning"),
    ),
    _Probe(
        "a call to a named tool",
        _saying(_WEATHER, tools=_TOOLS, choice=ToolChoice("force", "get_time")),
        lambda reply: set(_names(reply)) == {"get_time"},
        "forced_choice",
        ("native", "words"),
        lambda value: value in ("native", "without-reasoning"),
    ),
    _Probe(
        "the choice `none`",
        _saying(_WEATHER, tools=_TOOLS, choice=ToolChoice("none")),
        lambda reply: not reply.calls and '"get_weather"' not in reply.text,
        "none_choice",
        (True, False),
    ),
    _Probe(
        "one call at a time",
        _saying(_WEATHER, tools=_TOOLS, choice=ToolChoice("auto", parallel=False)),
        lambda reply: len(reply.calls) < 2,
        "serial_choice",
        (True, False),
        needs=_PARALLEL,
    ),
    _Probe(
        _OUTPUT,
        _saying(_HELLO, output=_CODE),
        lambda reply: '"k7"' in reply.text,
        "structured_output",
        ("without-tools", "never"),
        lambda value: value != "never",
    ),
    _Probe(
        "calls beside an output schema",
        _saying(_WEATHER, tools=_TOOLS, output=_CODE),
        lambda reply: bool(reply.calls),
        "structured_output",
        ("always", "without-tools"),
        needs=_OUTPUT,
    ),
    _Probe(
        "a final assistant turn",
        _saying(_HELLO, ("assistant", "Hel")),
        lambda _: True,
        "final_assistant_turn",
        (True, False),
    ),
)
MOST_REQUESTS = 1 + len(_PROBES)


class Finding(Struct, frozen=True):
    """What one request showed. `override` is empty where the profile agrees, or it is unclear."""

    feature: str
    seen: Seen
    override: JSON = {}
    #: The provider's words, if it refused.
    detail: str = ""


def probe(model: str | Model) -> Iterator[Finding]:
    """Send `model` up to `MOST_REQUESTS` small requests, and yield what each showed.

    No tool runs. Raises `ProviderError` for any failure but a refused request, and `RunError` if
    the model calls no tool at all.
    """
    model = as_model(model)
    first = _send(model, model.profile, _saying(_WEATHER, tools=_TOOLS))
    if not first.calls:
        raise RunError(
            f"{model.spec} made no call when asked for the weather ({first.raw_stop}), so nothing "
            "more can be learnt. Check that the server has tool calling on, or raise max_tokens.",
            reason="no_answer",
        )
    parallel = len(first.calls) > 1
    yield Finding(_PARALLEL, "works" if parallel else "unclear")
    working = {_PARALLEL} if parallel else set()
    for one in _PROBES:
        if one.needs and one.needs not in working:
            yield Finding(one.feature, "unclear", detail=f"Not sent, as it needs {one.needs}.")
            continue
        seen, detail = _observe(model, one)
        works, value = seen == "works", getattr(model.profile, one.rule)
        claimed = one.claims(value) if one.claims else value == one.values[0]
        working |= {one.feature} if works else set()
        differs = seen != "unclear" and works != claimed
        yield Finding(
            one.feature, seen, {one.rule: one.values[not works]} if differs else {}, detail
        )


def overrides(findings: Iterable[Finding]) -> JSON:
    """For `Model(profile=...)`. A rule is turned on only if all its probes worked."""
    by_feature = {finding.feature: finding for finding in findings}
    chosen: JSON = {}
    for one in _PROBES:
        failed = [
            by_feature[other.feature].seen != "works"
            for other in _PROBES
            if (other.rule, other.values) == (one.rule, one.values)
        ]
        if by_feature[one.feature].seen != "works" or not any(failed):
            chosen |= by_feature[one.feature].override
    # Words can be disobeyed, and an output schema that the server enforces cannot.
    ignored = any(by_feature[one.feature].seen == "ignored" for one in _PROBES[:2])
    if chosen.get("forced_choice") == "words" and ignored and by_feature[_OUTPUT].seen == "works":
        chosen["forced_choice"] = "output"
    return chosen


def _observe(model: Model, one: _Probe) -> tuple[Seen, str]:
    hopeful = replace(model.profile, **{one.rule: one.values[0]})
    try:
        reply = _send(model, hopeful, one.request)
    except BadRequestError as error:
        return "refused", str(error)
    if one.shows(reply):
        return "works", ""
    # A reply that was cut before it said anything has not had its chance.
    return ("ignored" if reply.text or reply.calls else "unclear"), ""


def _send(model: Model, profile: Profile, request: Request) -> Reply:
    plan = Plan(profile, request.tools, request.output, issuer=model.issuer)
    link = Link(model, plan, model.issuer)
    settings = Settings(max_tokens=model.settings.max_tokens or MAX_TOKENS)
    return drive(link.send(link.fit(replace(request, settings=settings)), Sent(), None, None))
