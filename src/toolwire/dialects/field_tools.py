"""Built-in tools that a dialect switches on with a request field, not with an entry in `tools`."""

from collections.abc import Sequence

from toolwire.core.json import JSON, dumps
from toolwire.core.requests import Request
from toolwire.core.tools import Builtin, Declaration
from toolwire.dialects.extras import leftovers

TOOL_FIELDS = ("web_search_options", "mcp_servers")


def field_tools(request: Request, declared: Sequence[Declaration | Builtin]) -> list[Builtin]:
    """The tools that `request`'s fields stand for and `declared` lacks. `_at` is the field."""
    extra, found = request.extra or {}, []
    if isinstance(options := extra.get("web_search_options"), dict):
        data = {**options, "_at": "/web_search_options"}
        match options.get("user_location"):
            case {"approximate": dict(place)}:
                data["user_location"] = {"type": "approximate", **place}
        if (search := Builtin("web_search", data, request.dialect)) not in declared:
            found.append(search)
    if isinstance(servers := extra.get("mcp_servers"), list):
        known = {dumps(t.data.get("_server")) for t in declared if type(t) is Builtin and t.data}
        for index, server in enumerate(servers):
            if dumps(server) not in known:
                data = {"_server": server, "_at": f"/mcp_servers/{index}"}
                found.append(Builtin("mcp", data, "anthropic"))
    return found


def as_field(data: JSON) -> JSON:
    """The request field that `data` names in `_field`, holding the rest of it."""
    options = {key: value for key, value in data.items() if key != "_field"}
    if isinstance(place := options.get("user_location"), dict):
        inner = leftovers(place, ("type",)) or {}
        options["user_location"] = {"type": "approximate", "approximate": inner}
    return {data["_field"]: options}
