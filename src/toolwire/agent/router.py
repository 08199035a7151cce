"""More tools than a request should hold: offer the likeliest, and let the model find the rest."""

from collections.abc import Callable, Container, Iterable, Sequence
from itertools import chain, islice

from msgspec.structs import replace

from toolwire.client.chain import Chain
from toolwire.client.model import Model
from toolwire.core.errors import InputError, ToolError
from toolwire.core.json import JSON
from toolwire.core.messages import Message, Part, ToolCall
from toolwire.core.notes import Note
from toolwire.core.tools import Builtin, Declaration, Tool, ToolChoice
from toolwire.dialects.wire import arguments_text
from toolwire.execution.toolbox import Toolbox
lazy from toolwire.agent.ranking import Index

#: Given some words and all the tools, returns those that fit, best first.
Rank = Callable[[str, Sequence[Tool]], Iterable[Tool]]

_USUAL_OFFER = 32
_SEARCH_RESULTS = 8
_MOST_DEFERRED = 10_000
_SEARCH_SCHEMA = {
    "type": "object",
    "properties": {"query": {"type": "string", "description": "What the tool should do."}},
    "required": ["query"],
}
_CALL_SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "arguments": {"type": "object", "description": "As the tool's input_schema asks."},
    },
    "required": ["name", "arguments"],
}


def tool_limit(box: Toolbox, models: Sequence[Model], max_tools: int | None) -> int | None:
    """How many tools a request should hold, or None if all of them fit."""
    limits = [limit for model in models if (limit := model.profile.max_tools) is not None]
    if len(box.declarations) <= min([*limits, max_tools or len(box.declarations)]):
        return None
    return min([*limits, max_tools or _USUAL_OFFER])


class Router:
    """Chooses at most `limit` declarations for a run, its own helpers among them.

    `box` and `choice` are what the run should use: the first holds the helpers too.
    """

    def __init__(
        self,
        box: Toolbox,
        models: Sequence[Model],
        limit: int,
        choice: ToolChoice | None,
        rank: Rank | None,
        build_chain: Callable[..., Chain],
    ) -> None:
        allowed = set(choice.allowed or ()) if choice else None
        self._pool = [tool for tool in box.list_tools() if not allowed or tool.name in allowed]
        self.choice = choice and replace(choice, allowed=None)
        self._builtins = [item for item in box if isinstance(item, Builtin)]
        self._helpers: list[Tool] = []
        self._deferred: list[Declaration] = []
        if rank or not all(_can_defer(model, box) for model in models):
            self._helpers = self._make_helpers(box.tools)
        else:
            self._deferred = [replace(tool.declaration, deferred=True) for tool in self._pool]
            if all(builtin.kind != "tool_search" for builtin in self._builtins):
                self._builtins.append(Builtin("tool_search"))
        self._room = limit - len(self._builtins) - len(self._helpers)
        if self._room < 1:
            raise InputError(
                f"max_tools must be at least {limit - self._room + 1}, since the built-ins and the "
                "tools that search for the others count too."
            )
        self.box = box.with_tools([*self._pool, *self._helpers])
        self._rank, self._build_chain = rank, build_chain
        # Fails now if a model cannot take the built-ins or the output.
        self._base = build_chain(self._declarations([]))
        if rank is None:
            self._index = Index(self._pool)

    def choose(self, messages: Sequence[Message]) -> list[str]:
        """The tools to offer: any forced one, those used lately, then the best for the prompt."""
        forced = [self.choice.tool_name] if self.choice and self.choice.tool_name else []
        used = dict.fromkeys(call.name for message in reversed(messages) for call in message.calls)
        ranked = (
            tool.name for tool in chain(self._best(messages[-1].text, self._room), self._pool)
        )
        names: dict[str, None] = {}
        for name in chain(forced, islice(used, self._room // 3), ranked):
            if name in self.box.tools and self.box.tools[name] not in self._helpers:
                names[name] = None
            if len(names) == self._room:
                break
        return list(names)

    def chain(self, offered: Sequence[str]) -> Chain:
        return self._build_chain(self._declarations(offered), like=self._base)

    def _declarations(self, offered: Sequence[str]) -> list[Declaration | Builtin]:
        tools = [self.box.tools[name] for name in offered if name in self.box.tools]
        names = set(offered)
        rest = [declaration for declaration in self._deferred if declaration.name not in names]
        shown = [tool.declaration for tool in tools + self._helpers]
        return [*shown, *self._builtins, *rest]

    def note(self, offered: Sequence[str]) -> Note:
        text = (
            f"{len(offered)} of {len(self._pool)} tools are offered. The model can find the rest."
        )
        return Note("tools-routed", "rewritten", "/tools", text)

    def unwrap(self, message: Message) -> Message:
        """A call through our helper becomes the call that it means, under all the usual rules."""
        return replace(message, parts=tuple(map(self._unwrap, message.parts)))

    def _unwrap(self, part: Part) -> Part:
        if not (
            self._helpers and isinstance(part, ToolCall) and part.name == self._helpers[1].name
        ):
            return part
        args = part.args or {}
        if not isinstance(name := args.get("name"), str) or args.keys() - {"name", "arguments"}:
            return part
        written = part.written or (part.name, part.arguments)
        arguments = arguments_text(args.get("arguments"))
        return replace(part, name=name, arguments=arguments, written=written)

    def _best(self, text: str, count: int) -> Iterable[Tool]:
        if self._rank:
            ranked = list(islice(self._rank(text, self._pool), count))
            if not all(isinstance(tool, Tool) for tool in ranked):
                raise InputError("rank_tools must return some of the tools that it is given.")
            return ranked
        return self._index.best(text, count)

    def _make_helpers(self, taken: Container[str]) -> list[Tool]:
        search, call = _free_name("search_tools", taken), _free_name("call_tool", taken)

        def find(query: str) -> list[JSON]:
            return [
                {"name": t.name, "description": t.description, "input_schema": t.input_schema}
                for t in self._best(query, _SEARCH_RESULTS)
            ]

        def refuse(**_: object) -> None:
            raise ToolError(f"{call} cannot call itself.")

        about = f"Search {len(self._pool)} more tools by keywords, when none of these fits."
        return [
            Tool(search, about, _SEARCH_SCHEMA, handler=find, idempotent=True),
            Tool(call, f"Call a tool that {search} found.", _CALL_SCHEMA, handler=refuse),
        ]


def _can_defer(model: Model, box: Toolbox) -> bool:
    profile = model.profile
    searches = profile.deferred_tools != "never" and "tool_search" in profile.builtins
    return searches and len(box.declarations) <= (profile.max_tools or _MOST_DEFERRED)


def _free_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name
