"""A client gets calls that fit what it declared, or an error."""

import json

import pytest

import toolwire as tw
from tests.gateway.running import ASK, CLAUDE, MODELS, OSLO, SCHEMA, TOKYO, notes, request_in
from toolwire.core.errors import ProviderError
from toolwire.core.messages import ToolCall
from toolwire.core.replies import Usage
from toolwire.testing import Say

both = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
fronts = pytest.mark.parametrize("front", MODELS)
TOO_FAR = ("weather", {"city": "Oslo", "days": 30})


def calls(response):
    return [(call.name, call.args) for call in tw.parse(response.data).calls]


@both
@pytest.mark.parametrize("upstream", MODELS.values())
@pytest.mark.parametrize(("bad", "code"), [
    (TOO_FAR, "INVALID_ARGUMENTS"),
    (("weather", {"city": "Oslo", "dayz": 1}), "INVALID_ARGUMENTS"),
    (("wether", {"city": "Oslo"}), "UNKNOWN_TOOL"),
])  # fmt: skip
def test_a_bad_call_is_put_back_to_the_model(gateway, mock, upstream, bad, code, stream):
    mock.script(Say(calls=[TOKYO, bad], usage=Usage(10, 1)))
    mock.script(Say(calls=[TOKYO, OSLO], usage=Usage(20, 2)))
    response = gateway.chat(upstream, stream=stream)
    assert calls(response) == [TOKYO, OSLO]
    assert "asked-again" in notes(response)
    assert tw.parse(response.data).usage == Usage(30, 3)
    assert code in str(mock.requests[1].body)
    assert "NOT_RUN" in str(mock.requests[1].body)


@both
@fronts
@pytest.mark.parametrize("bad", [TOO_FAR, ("weather", '{"city": "Os')])
def test_a_model_that_never_complies_gives_an_error(gateway, mock, front, bad, stream):
    mock.responder = lambda _: Say(calls=[OSLO, bad])
    response = gateway.post(*request_in(front, MODELS["openai-chat"], stream=stream))
    assert (response.status, len(mock.requests)) == (502, 3)
    assert response.headers["x-should-retry"] == "false"
    with pytest.raises(ProviderError, match=r"no valid call in 3 tries\. weather: .*INVALID_"):
        tw.parse(response.data)


@both
@fronts
@pytest.mark.parametrize("stop", ["length", "refusal"])
def test_no_call_comes_from_an_unfinished_turn(gateway, mock, front, stop, stream):
    mock.script(Say(calls=[OSLO], stop=stop))
    response = gateway.post(*request_in(front, stream=stream))
    reply = tw.parse(response.data)
    assert (reply.stop, reply.calls) == (stop, [])
    assert "calls-withheld" in notes(response)


@both
@fronts
def test_names_and_arguments_come_back_as_declared(gateway, mock, front, stream):
    def call_as_sent(received):
        [tool] = received.body["tools"]
        assert tool["name"] != "weather.v2/get"
        return Say(calls=[(tool["name"], {"city": "Oslo", "days": 3.0})])

    mock.script(call_as_sent)
    response = gateway.post(*request_in(front, stream=stream, name="weather.v2/get"))
    [call] = tw.parse(response.data).calls
    assert (call.name, call.arguments) == ("weather.v2/get", '{"city":"Oslo","days":3}')
    assert "name-aliased" in notes(response)


def test_a_null_that_strict_mode_forced_is_taken_out(gateway, mock):
    mock.script(Say(calls=[("weather", {"city": "Oslo", "days": None})]))
    path, body = request_in("anthropic", MODELS["openai-responses"])
    body["tools"][0]["strict"] = True
    assert calls(gateway.post(path, body)) == [OSLO]
    assert mock.requests[0].body["tools"][0]["strict"] is True


@pytest.mark.parametrize(("fields", "script", "given"), [
    ({"tool_choice": "required"}, [Say("No."), Say(calls=[OSLO])], [OSLO]),
    ({"tool_choice": "none"}, [Say(calls=[OSLO]), Say("Sun.")], []),
    ({"tools": []}, [Say(calls=[OSLO]), Say("Sun.")], []),
    ({"parallel_tool_calls": False}, [Say(calls=[OSLO, TOKYO])], [OSLO]),
])  # fmt: skip
def test_the_tool_choice_holds(gateway, mock, fields, script, given):
    mock.script(*script)
    assert calls(gateway.chat(MODELS["gemini"], **fields)) == given
    assert len(mock.requests) == len(script)


def test_a_changed_schema_is_the_one_that_holds(gateway, mock):
    mock.responder = lambda _: Say(calls=[TOO_FAR])
    looser = {"type": "object", "properties": {"city": {}, "days": {"maximum": 30}}}
    requests = [request_in("openai-chat", schema=schema) for schema in (looser, SCHEMA, looser)]
    assert [gateway.post(*request).status for request in requests] == [200, 502, 200]


@both
@pytest.mark.parametrize("upstream", MODELS.values())
def test_the_legacy_functions_field_is_answered_in_kind(gateway, mock, upstream, stream):
    mock.script(Say(calls=[TOO_FAR]), Say(calls=[OSLO, TOKYO]))
    functions = [{"name": "weather", "parameters": SCHEMA}]
    response = gateway.chat(upstream, tools=None, functions=functions, stream=stream)
    assert (calls(response), tw.parse(response.data).raw_stop) == ([OSLO], "function_call")
    assert b"tool_calls" not in response.data


def test_a_root_that_is_no_object_is_checked_and_given_as_declared(gateway, mock):
    mock.script(*[Say(calls=[("weather", {"value": value})]) for value in ([], None, ["Oslo"])])
    function = {"name": "weather", "parameters": {"type": "array", "minItems": 1}}
    response = gateway.chat(MODELS["anthropic"], tools=[{"type": "function", "function": function}])
    assert [call.arguments for call in tw.parse(response.data).calls] == ['["Oslo"]']


def test_other_candidates_do_not_pass_unchecked(gateway, mock):
    def choice(index, city):
        call = {"id": "c", "function": {"name": "weather", "arguments": json.dumps({"city": city})}}
        return {"index": index, "message": {"tool_calls": [call]}, "finish_reason": "tool_calls"}

    mock.script(tw.testing.Fail(200, body={"choices": [choice(0, "Oslo"), choice(1, 7)]}))
    response = gateway.chat(MODELS["openai-chat"], n=2)
    assert (len(response.json()["choices"]), calls(response)) == (1, [OSLO])
    assert "other-candidates" in notes(response)


def test_a_builtin_that_the_client_runs_may_be_called(gateway, mock):
    mock.script(Say(calls=[("bash", {"command": "ls"})]))
    path, body = request_in("anthropic")
    body["tools"].append({"type": "bash_20250124", "name": "bash"})
    assert calls(gateway.post(path, body)) == [("bash", {"command": "ls"})]


def test_a_free_text_tool_crosses_to_a_provider_without_them(gateway, mock):
    mock.script(Say(calls=[("sql", {"query": "?"})]), Say(calls=[("sql", {"input": "SELECT 1"})]))
    body = {"model": CLAUDE, "input": "Go.", "tools": [{"type": "custom", "name": "sql"}]}
    [item] = gateway.post("/v1/responses", body).json()["output"]
    assert (item["type"], item["input"]) == ("custom_tool_call", "SELECT 1")


def test_a_name_in_two_namespaces_has_two_schemas(gateway, mock):
    def group(name, kind):
        schema = {"type": "object", "properties": {"id": {"type": kind}}}
        tool = {"type": "function", "name": "get", "parameters": schema, "strict": False}
        return {"type": "namespace", "name": name, "description": name, "tools": [tool]}

    for arguments in ('{"id":1}', '{"id":"a"}'):
        mock.script(Say(calls=[ToolCall("call_1", "get", arguments, namespace="crm")]))
    tools = [group("billing", "integer"), group("crm", "string")]
    body = {"model": MODELS["openai-responses"], "input": "Go.", "tools": tools}
    [call] = tw.parse(gateway.post("/v1/responses", body).data).calls
    assert (call.namespace, call.name, call.args) == ("crm", "get", {"id": "a"})


@both
@pytest.mark.parametrize("upstream", MODELS.values())
def test_a_structured_answer_fits_its_schema(gateway, mock, upstream, stream):
    mock.script(Say('{"city": "Oslo", "days": 30}'), Say('```json\n{"city": "Oslo"}\n```'))
    form = {"type": "json_schema", "json_schema": {"name": "place", "schema": SCHEMA}}
    body = {"model": upstream, "messages": [ASK], "response_format": form, "stream": stream}
    assert tw.parse(gateway.post("/v1/chat/completions", body).data).text == '{"city":"Oslo"}'


@pytest.mark.parametrize("upstream", MODELS.values())
def test_a_structured_answer_may_be_a_list(gateway, mock, upstream):
    path, body = request_in("gemini", upstream)
    schema = {"type": "ARRAY", "items": {"type": "INTEGER"}, "minItems": 1}
    config = {"responseMimeType": "application/json", "responseSchema": schema}
    response = gateway.post(path, {"contents": body["contents"], "generationConfig": config})
    assert [type(item) for item in json.loads(tw.parse(response.data).text)] == [int]


@both
@pytest.mark.parametrize("upstream", MODELS.values())
def test_a_builtin_sent_as_a_function_is_checked_as_one(gateway, mock, upstream, stream):
    odd, usual = ("bash", {"command": ["ls"]}), ("bash", {"command": "ls"})
    mock.script(Say(calls=[odd]), Say(calls=[usual]), "Done.")
    path, body = request_in("anthropic", upstream, stream=stream)
    body["tools"] = [{"type": "bash_20250124", "name": "bash"}]
    # Its own vendor knows the arguments of each version better than we do.
    assert calls(gateway.post(path, body)) == [odd if upstream == CLAUDE else usual]


def test_a_tool_that_the_provider_runs_is_not_the_clients_to_run(gateway, mock):
    mock.script(Say(calls=[("web_search", {})]), Say(calls=[OSLO]))
    path, body = request_in("anthropic")
    body["tools"].append({"type": "web_search_20250305", "name": "web_search"})
    assert calls(gateway.post(path, body)) == [OSLO]


@pytest.mark.parametrize(("tools", "status"), [([{"type": "shell"}], 200), ([], 502)])
def test_a_builtins_call_needs_a_declared_builtin(gateway, mock, tools, status):
    item = {"type": "shell_call", "call_id": "c", "action": {"commands": ["ls"]}}
    mock.script(tw.testing.Fail(200, body={"status": "completed", "output": [item]}))
    body = {"model": MODELS["openai-responses"], "input": "Go.", "tools": tools}
    response = gateway.post("/v1/responses", body)
    assert (response.status, b"commands" in response.data) == (status, status == 200)


@both
def test_a_free_text_call_meets_a_forced_choice(gateway, mock, stream):
    mock.script(Say(calls=[ToolCall("call_1", "sql", "SELECT 1", free_text=True)]))
    body = {"model": MODELS["openai-responses"], "input": "Go.", "stream": stream}
    body |= {"tools": [{"type": "custom", "name": "sql"}], "tool_choice": "required"}
    [call] = tw.parse(gateway.post("/v1/responses", body).data).free_text_calls
    assert (call.arguments, len(mock.requests)) == ("SELECT 1", 1)


@both
@pytest.mark.parametrize(("written", "given"), [
    ('{"city": 7, "city": "Oslo"}', '{"city":"Oslo"}'),
    (r'{"city": 7, "\u0063ity": "Oslo"}', '{"city":"Oslo"}'),
    ('{"city": "a:b", "days": 1}', '{"city": "a:b", "days": 1}'),
])  # fmt: skip
def test_a_key_given_twice_keeps_only_the_value_that_was_checked(
    gateway, mock, written, given, stream
):
    mock.script(Say(calls=[("weather", written)]), Say(written))
    response = gateway.chat(MODELS["openai-chat"], stream=stream)
    assert tw.parse(response.data).calls[0].arguments == given
    assert ("key-repeated" in notes(response)) == (written != given)
    form = {"type": "json_schema", "json_schema": {"name": "place", "schema": SCHEMA}}
    response = gateway.chat(MODELS["openai-chat"], stream=stream, response_format=form)
    assert tw.parse(response.data).text == given


def test_an_id_given_twice_is_replaced_with_a_note(gateway, mock):
    mock.script(Say(calls=[(*OSLO, "call_0"), (*TOKYO, "call_0")]))
    response = gateway.chat(MODELS["openai-chat"])
    assert len({call.id for call in tw.parse(response.data).calls}) == 2
    assert "id-replaced" in notes(response)


@pytest.mark.parametrize("upstream", [MODELS["openai-responses"], MODELS["gemini"], CLAUDE])
def test_an_mcp_servers_token_stays_with_its_request(gateway, mock, upstream):
    path, body = request_in("anthropic", upstream)
    body["tools"] = [{"type": "mcp_toolset", "mcp_server_name": "crm"}]
    for token in ("token-of-one", "token-of-another"):
        server = {"type": "url", "name": "crm", "url": mock.url, "authorization_token": token}
        mock.script("Done.")
        assert gateway.post(path, body | {"mcp_servers": [server]}).status == 200
    assert "token-of-another" in str(mock.requests[1].body)
    assert "token-of-one" not in str(mock.requests[1].body)


def test_strictness_stays_with_its_request(gateway, mock):
    path, body = request_in("gemini", MODELS["openai-responses"])
    for mode in ("AUTO", "VALIDATED", "AUTO"):
        gateway.post(path, body | {"toolConfig": {"functionCallingConfig": {"mode": mode}}})
    assert [one.body["tools"][0]["strict"] for one in mock.requests] == [False, True, False]


@pytest.mark.parametrize(("given", "sent"), [
    (None, "mcp-client-2025-11-20"),
    ("other-2026-01-01", "other-2026-01-01,mcp-client-2025-11-20"),
    ("mcp-client-2026-09-15", "mcp-client-2026-09-15"),
])  # fmt: skip
def test_a_remote_mcp_server_gets_the_header_that_it_needs(gateway, mock, given, sent):
    tool = {"type": "mcp", "server_label": "a", "server_url": mock.url, "require_approval": "never"}
    mock.script("Done.")
    body = {"model": CLAUDE, "input": "Go.", "tools": [tool]}
    gateway.post("/v1/responses", body, {"anthropic-beta": given} if given else {})
    assert mock.requests[0].headers.get("anthropic-beta") == sent
