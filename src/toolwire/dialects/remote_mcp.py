"""A remote MCP server that the provider itself calls, in the three dialects that have one."""

from msgspec import Struct, convert

from toolwire.core.errors import NotPortable
from toolwire.core.json import JSON
from toolwire.core.tools import Builtin, Dialect
from toolwire.dialects.extras import leftovers, unread
from toolwire.dialects.wire import present

_ANTHROPIC = ("type", "mcp_server_name", "default_config", "configs", "_server", "_at")
_ENTRY = (
    "type", "name", "url", "authorization_token", "tool_configuration", "enabled", "allowed_tools"
)  # fmt: skip
_RESPONSES = ("type", "server_label", "server_url", "authorization", "headers", "allowed_tools")


class Server(Struct, frozen=True):
    name: str
    url: str
    headers: dict[str, str]
    #: None stands for all of its tools.
    allowed: list[str] | None

    def __repr__(self) -> str:
        return f"Server({self.name!r})"  # The URL and the headers may hold keys.


def respell(tool: Builtin, dialect: Dialect, fields: JSON) -> tuple[JSON, list[str]]:
    """`tool` as `dialect` declares it, and the options left out. Adds to the request's `fields`.

    Raises `NotPortable` rather than let a model use more of the server than was allowed.
    """
    data = tool.data or {}
    read = {"anthropic": _from_anthropic, "gemini": _from_gemini}.get(tool.dialect or "")
    try:
        server, lost = (read or _from_responses)(data)
        convert((server.headers, server.allowed), tuple[dict[str, str], list[str] | None])
    except AttributeError, LookupError, TypeError, ValueError:
        raise _refusal("is not one well-formed server with a name and a URL") from None
    if server.allowed == []:
        raise _refusal("has no tool switched on. Remove it")
    if dialect == "gemini":
        if server.allowed is not None:
            raise _refusal("is limited to some of its tools, which Gemini cannot say")
        transport = present(url=server.url, headers=server.headers or None)
        return {"mcpServers": [{"name": server.name, "streamableHttpTransport": transport}]}, lost
    token, headers = None, {}
    for name, value in server.headers.items():
        if name.lower() == "authorization" and value[:7].lower() == "bearer ":
            token = value[7:]
        else:
            headers[name] = value
    if dialect == "openai-responses":
        return present(
            type="mcp",
            server_label=server.name,
            server_url=server.url,
            authorization=token,
            headers=headers or None,
            allowed_tools=server.allowed,
            require_approval="never",
        ), lost
    entry = present(type="url", name=server.name, url=server.url, authorization_token=token)
    fields.setdefault("mcp_servers", []).append(entry)
    toolset: JSON = {"type": "mcp_toolset", "mcp_server_name": server.name}
    if server.allowed is not None:
        toolset["default_config"] = {"enabled": False}
        toolset["configs"] = {name: {"enabled": True} for name in server.allowed}
    return toolset, lost + [f"headers/{name}" for name in headers]


def _from_responses(data: JSON) -> tuple[Server, list[str]]:
    headers = {**_bearer(data.get("authorization")), **(data.get("headers") or {})}
    allowed = data.get("allowed_tools")
    if data.get("require_approval") != "never":
        raise _refusal('needs approval for its calls, as require_approval is not "never"')
    if isinstance(allowed, dict):
        if allowed.get("read_only") is not None:
            raise _refusal("is limited by read_only")
        allowed = allowed.get("tool_names")
    lost = leftovers(data, (*_RESPONSES, "require_approval"))
    return Server(data["server_label"], data["server_url"], headers, allowed), list(lost or ())


def _from_anthropic(data: JSON) -> tuple[Server, list[str]]:
    entry = data["_server"]
    older = entry.get("tool_configuration") or {}
    allowed = [] if older.get("enabled") is False else older.get("allowed_tools")
    default, configs = data.get("default_config") or {}, data.get("configs") or {}
    if default.get("enabled") is False:
        allowed = [name for name, config in configs.items() if config.get("enabled")]
    elif any(config.get("enabled") is False for config in configs.values()):
        raise _refusal("has tools that are switched off by name. List the allowed ones instead")
    lost = [*(leftovers(data, _ANTHROPIC) or ()), *(at[1:] for at in unread(entry, _ENTRY, ""))]
    if any(config.get("defer_loading") for config in (default, *configs.values())):
        lost.append("defer_loading")
    headers = _bearer(entry.get("authorization_token"))
    return Server(entry["name"], entry["url"], headers, allowed), lost


def _from_gemini(data: JSON) -> tuple[Server, list[str]]:
    [entry] = data["mcpServers"]
    transport = entry["streamableHttpTransport"]
    server = Server(entry["name"], transport["url"], transport.get("headers") or {}, None)
    lost = leftovers(entry | transport, ("name", "streamableHttpTransport", "url", "headers"))
    return server, list(lost or ())


def _bearer(token: str | None) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"} if token else {}


def _refusal(why: str) -> NotPortable:
    return NotPortable(
        f"A remote MCP server cannot move to this provider: it {why}. To run its tools on your "
        "side, connect to it with toolwire's MCP client.",
        feature="mcp",
    )
