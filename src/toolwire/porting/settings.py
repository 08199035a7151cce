"""Fits sampling, reasoning and length settings to a model."""

from collections.abc import Sequence
from typing import Any, get_args

from msgspec.structs import replace

from toolwire.core.errors import NotPortable
from toolwire.core.messages import Message, Reasoning
from toolwire.core.notes import Level, Note
from toolwire.core.requests import Settings
from toolwire.core.tools import ToolChoice
from toolwire.profiles.profile import Effort, Profile

_EFFORTS: tuple[str, ...] = get_args(Effort)
#: The thinking budget that stands for each effort, where a model takes only one of the two.
_BUDGETS = {
    "minimal": 1024,
    "low": 2048,
    "medium": 8192,
    "high": 16384,
    "xhigh": 24576,
    "max": 32000,
}
# Room for the answer, where a default limit must also cover a thinking budget.
_ANSWER_TOKENS = 4096


def is_reasoning(settings: Settings, profile: Profile) -> bool:
    if settings.thinking_budget is not None:
        return settings.thinking_budget != 0
    return profile.reasons_by_default if settings.effort is None else settings.effort != "none"


def check_reasoning_stops(profile: Profile) -> None:
    """Refuse a model that takes no tools while it reasons, and cannot stop reasoning."""
    always = profile.efforts and "none" not in profile.efforts and profile.reasons_by_default
    if always and profile.is_certain("efforts") and profile.is_certain("reasoning_with_tools"):
        raise NotPortable(
            f"{profile.label} always reasons, and over {profile.dialect} it takes no tools while "
            f"it does. Use {' or '.join([*profile.shared_fields, 'another model'])}.",
            feature="tools-with-reasoning",
        )


def thinking_clash(messages: Sequence[Message], choice: ToolChoice | None) -> str | None:
    """What in a request rules out manual thinking, if anything does."""
    if choice and choice.mode in ("any", "force"):
        return "a forced tool choice"
    opening = None
    for index in reversed(range(len(messages))):
        role = messages[index].role
        if role == "assistant":
            opening = messages[index]
        # Words that follow results directly do not begin a new turn.
        elif role == "user" and messages[index - 1].role != "tool":
            break
    if opening is None or any(isinstance(part, Reasoning) for part in opening.parts):
        return None
    return "a turn that began without thinking"


def fit_settings(
    settings: Settings, profile: Profile, has_tools: bool, clash: str | None, notes: list[Note]
) -> Settings:
    """`clash` names something in the request that rules out manual thinking."""
    limit, most = settings.max_tokens, profile.max_max_tokens
    in_range = limit and profile.min_max_tokens <= limit <= (most or limit)
    if in_range and (profile.reasoning_with_tools or not has_tools) and settings.is_length_alone():
        return settings
    fitter = _Fitter(settings, profile, notes)
    if settings.thinking_budget is not None:
        fitter.fit_budget()
    if fitter.settings.effort is not None:
        fitter.fit_effort()
    if has_tools and not profile.reasoning_with_tools and is_reasoning(fitter.settings, profile):
        off = "none" if profile.efforts is None or "none" in profile.efforts else None
        fitter.change("effort", off, "takes no tools while it reasons", "reasoning-off")
    fitter.fit_length(clash)
    if settings.has_sampling():
        fitter.fit_sampling()
    return fitter.settings


class _Fitter:
    def __init__(self, settings: Settings, profile: Profile, notes: list[Note]) -> None:
        self.settings, self._profile, self._notes = settings, profile, notes

    def change(self, name: str, value: Any, why: str, code: str = "", into: str = "") -> None:
        """Set `name`, or replace it with the setting `into`, and leave a note."""
        old = getattr(self.settings, name)
        if value == old and not into:
            return
        self.settings = replace(self.settings, **{name: None, into or name: value})
        level: Level = "rewritten" if into else "dropped"
        result = f"{into or name} is {value!r}" if value is not None else "it is left out"
        text = f"{name} was {'unset' if old is None else repr(old)}. {self._profile.label} {why}"
        code = code or ("setting-dropped" if value is None else "setting-changed")
        self._notes.append(Note(code, level, f"/settings/{name}", f"{text}, so {result}."))

    def fit_budget(self) -> None:
        profile, budget = self._profile, self.settings.thinking_budget
        assert budget is not None
        limits = profile.thinking_budget
        if self.settings.effort is not None and not (limits and profile.manual_thinking):
            self.change("thinking_budget", None, "goes by the effort alone")
        elif limits and budget > 0:
            self.change(
                "thinking_budget", _within(budget, limits), f"takes {limits[0]} to {limits[1]}"
            )
        elif not limits or profile.manual_thinking or budget == 0 < limits[0]:
            near = min(("low", "medium", "high"), key=lambda effort: abs(_BUDGETS[effort] - budget))
            effort = "auto" if budget < 0 else near if budget else "none"
            self.change("thinking_budget", effort, "takes no such budget", into="effort")

    def fit_effort(self) -> None:
        profile, effort = self._profile, self.settings.effort
        efforts, limits = profile.efforts, profile.thinking_budget
        if effort == "auto":
            if profile.auto_effort:
                return
            if profile.reasons_by_default or efforts is None:
                self.change("effort", None, "decides that itself")
                return
            effort = "medium"
        elif efforts is None or effort in efforts:
            return
        levels = [level for level in efforts if level != "none"]
        if effort not in _EFFORTS or (not levels and self.settings.thinking_budget is not None):
            self.change("effort", None, "has no such level")
        elif levels:
            wanted = _EFFORTS.index(effort)
            near = min(levels, key=lambda level: abs(_EFFORTS.index(level) - wanted))
            self.change("effort", near, f"takes {', '.join(efforts)}")
        elif limits:
            budget = _within(_BUDGETS.get(effort, 0), limits)
            self.change("effort", budget, "takes a budget", into="thinking_budget")
        else:
            self.change("effort", None, "does not reason")

    def fit_length(self, clash: str | None) -> None:
        profile, limit = self._profile, self.settings.max_tokens
        budget = self.settings.thinking_budget if profile.manual_thinking else None
        most = profile.max_max_tokens
        if limit is not None:
            if not profile.min_max_tokens <= limit <= (most or limit):
                limit = max(min(limit, most or limit), profile.min_max_tokens)
                self.change("max_tokens", limit, "takes no such limit")
        elif profile.default_max_tokens:
            limit = max(profile.default_max_tokens, (budget or 0) + _ANSWER_TOKENS * bool(budget))
            limit = min(limit, most or limit)
            self.settings = replace(self.settings, max_tokens=limit)
        if not budget or not profile.thinking_budget:
            return
        least = profile.thinking_budget[0]
        if limit is not None and limit <= least:
            clash = f"max_tokens of {limit}"
        if clash:
            self.change("thinking_budget", None, f"cannot think with {clash}", "reasoning-off")
        elif limit is not None and budget >= limit:
            self.change("thinking_budget", max(least, limit // 2), "needs it below max_tokens")

    def fit_sampling(self) -> None:
        profile = self._profile
        for name in profile.refused_settings:
            if getattr(self.settings, name) is not None:
                self.change(name, None, "does not take it")
        if profile.refused_while_reasoning and is_reasoning(self.settings, profile):
            for name in profile.refused_while_reasoning:
                usual = name == "temperature" and self.settings.temperature == 1
                if getattr(self.settings, name) is not None and not usual:
                    self.change(name, None, "does not take it while it reasons")
        temperature, stop = self.settings.temperature, self.settings.stop
        if temperature is not None:
            most = profile.max_temperature
            self.change("temperature", max(min(temperature, most), 0), f"takes 0 to {most:g}")
            if not profile.temperature_with_top_p:
                self.change("top_p", None, "does not take it beside temperature")
        if stop and profile.max_stops is not None:
            self.change("stop", stop[: profile.max_stops], f"takes {profile.max_stops} at most")


def _within(value: int, limits: tuple[int, int]) -> int:
    return min(max(value, limits[0]), limits[1])
