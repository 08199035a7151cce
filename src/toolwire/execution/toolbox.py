"""A set of tools and the rules for running them."""

import copy
import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from toolwire.client.model import Model, as_model
from toolwire.client.prompts import ToolLike, as_choice, as_tool
from toolwire.core.errors import InputError
from toolwire.core.hooks import Hooks, checked_hooks
from toolwire.core.options import Amount, Count, require
from toolwire.core.tools import Builtin, Declaration, Tool, ToolChoice, ToolSource
from toolwire.execution.naming import kept_apart
from toolwire.execution.runners import Runner
from toolwire.porting.plan import Plan
from toolwire.schema.nodes import possible_types
from toolwire.schema.normalising import normalise
from toolwire.schema.validation import Validator, validator
from toolwire.state.breaker import Breaker
from toolwire.state.stores import Store, StoreSpec, open_store
lazy from toolwire.execution.conversation import Conversation
lazy from toolwire.schema.outputs import output_type

Tools = Iterable[ToolLike | ToolSource] | ToolSource

_MOST_PLANS = 32


class Toolbox:
    """Build it once and share it between threads, tasks and conversations.

    `tools` holds `Tool`s, plain functions, built-ins and tool sources such as other toolboxes.
    At most `max_concurrency` calls of one turn run at once, and the model sees the first
    `max_result_chars` of a result. A tool's breaker opens after `breaker_failures` in a row and
    probes every `breaker_seconds`; with a `store`, other workers share it.
    """

    def __init__(
        self,
        tools: Tools = (),
        *,
        max_concurrency: int = 16,
        max_result_chars: int = 100_000,
        breaker_failures: int = 5,
        breaker_seconds: float = 30,
        store: StoreSpec = None,
        hooks: Sequence[Hooks] = (),
    ) -> None:
        require(
            Count,
            max_concurrency=max_concurrency,
            max_result_chars=max_result_chars,
            breaker_failures=breaker_failures,
        )
        require(Amount, breaker_seconds=breaker_seconds)
        self.max_concurrency, self.max_result_chars = max_concurrency, max_result_chars
        self._breaker_failures, self._breaker_seconds = breaker_failures, breaker_seconds
        self._store = open_store(store)
        self.hooks = checked_hooks(hooks)
        self._hold(tools)

    def _hold(self, tools: Tools) -> None:
        self._items = list(self._flatten(tools))
        self.tools: dict[str, Tool] = {}
        for item in self._items:
            if isinstance(item, Tool) and self.tools.setdefault(item.name, item) is not item:
                raise InputError(
                    f"Two tools are named {item.name!r}. Rename one: tool(function, name=...)."
                )
        self.tools = {name: _with_keywords(tool) for name, tool in self.tools.items()}
        self._items = [self.tools[it.name] if isinstance(it, Tool) else it for it in self._items]
        self.declarations: list[Declaration | Builtin] = [
            item.declaration if isinstance(item, Tool) else item for item in self._items
        ]
        self.validators: Mapping[str, Validator] = _Validators(self.tools)
        self._runners: dict[str, Runner] = {}
        self._plans: dict[str | Model, Plan] = {}

    def __iter__(self) -> Iterator[Tool | Builtin]:
        return iter(self._items)

    def __repr__(self) -> str:
        return f"Toolbox({list(self.tools)})"

    def list_tools(self) -> list[Tool]:
        return list(self.tools.values())

    def conversation(
        self, model: str | Model, *, choice: ToolChoice | str | None = None, context: Any = None
    ) -> Conversation:
        """Start a conversation that you drive with your own SDK. Each has its own ledger."""
        return Conversation(self, model, self.checked_choice(choice), context)

    def checked_choice(self, choice: ToolChoice | str | None) -> ToolChoice | None:
        """`choice`, once it is known to name only our tools."""
        if (checked := as_choice(choice)) is not None:
            for name in (*(checked.allowed or ()), checked.tool_name):
                if name is not None and name not in self.tools:
                    raise InputError(
                        f"The tool choice names {name!r}, which is not among {list(self.tools)}."
                    )
        return checked

    def plan(self, model: str | Model) -> Plan:
        """The tools compiled for `model`, kept for its next conversation."""
        if (plan := self._plans.get(model)) is None:
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
            plan = self._plans[model] = Plan(as_model(model).profile, self.declarations)
        return plan

    def sharing(self, store: Store) -> Toolbox:
        """This toolbox with its breakers in `store`, unless it has a lasting store already."""
        if self._store.blocks or not store.blocks:
            return self
        shared = copy.copy(self)
        shared._store, shared._runners = store, {}
        return shared

    def with_tools(self, tools: Tools) -> Toolbox:
        """A toolbox with the same rules and breakers, and other tools."""
        other = copy.copy(self)
        other._hold(tools)
        return other

    def runner(self, name: str) -> Runner:
        if name not in self._runners:
            breaker = Breaker(
                f"tool:{name}",
                self._store,
                threshold=self._breaker_failures,
                cooldown=self._breaker_seconds,
            )
            self._runners[name] = Runner(self.tools[name], breaker)
        return self._runners[name]

    def _flatten(self, tools: Tools) -> Iterator[Tool | Builtin]:
        if isinstance(tools, Toolbox):
            # Its hooks may be guards, so they come along.
            self.hooks = checked_hooks([*self.hooks, *tools.hooks])
            yield from tools
        elif hasattr(tools, "list_tools"):
            yield from tools.list_tools()
        elif isinstance(tools, str | dict) or not isinstance(tools, Iterable):
            raise InputError(
                f"tools takes a list, not a {type(tools).__name__}. "
                "Write tools=[...], or tools=load_tools(path) for a file."
            )
        else:
            groups = [
                (getattr(item, "name", None), list(self._flatten(item)))
                if hasattr(item, "list_tools")
                else (None, [as_tool(item)])
                for item in tools
            ]
            yield from kept_apart(groups)


def _with_keywords(tool: Tool) -> Tool:
    """A handler takes keyword arguments, so a root that is no object becomes the one, `value`."""
    if tool.input_schema.get("type") == "object":
        return tool
    try:
        schema = normalise(tool.input_schema)
    except InputError:  # Compiling it gives the error, under the tool's name.
        return tool
    if not (types := possible_types(schema, schema)) or "object" in types:
        return tool
    examples = [{"value": example} for example in tool.examples]
    return dataclasses.replace(tool, input_schema=output_type(schema).schema, examples=examples)


class _Validators(Mapping[str, Validator]):
    """Compiles a tool's validator when the tool is first called. Most never are."""

    def __init__(self, tools: Mapping[str, Tool]) -> None:
        self._tools = tools
        self._compiled: dict[str, Validator] = {}

    def __getitem__(self, name: str) -> Validator:
        if name not in self._compiled:
            self._compiled[name] = validator(self._tools[name].input_schema)
        return self._compiled[name]

    def __contains__(self, name: object) -> bool:
        return name in self._tools

    def __iter__(self) -> Iterator[str]:
        return iter(self._tools)

    def __len__(self) -> int:
        return len(self._tools)
