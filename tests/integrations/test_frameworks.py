"""Each framework's real agent, on its own OpenAI client, against the mock."""

import asyncio
import json
import threading
import time

import pytest

import toolwire as tw
from tests.driving import calls
from tests.support import need_module
from toolwire.porting.names import digest

for name in ("pydantic_ai", "langchain", "langchain_openai", "llama_index.llms.openai"):
    need_module(name)

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="  # noqa: E501


def pydantic_ai(tools, url):
    from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    from toolwire.integrations.pydantic_ai import to_pydantic_ai

    toolset = to_pydantic_ai(tools)

    async def run(decide):
        model = OpenAIChatModel("gpt-4o", provider=OpenAIProvider(base_url=url, api_key="k"))
        agent = Agent(model, toolsets=[toolset], output_type=[str, DeferredToolRequests])
        result = await agent.run("Go.", deps="mine")
        while not isinstance(result.output, str):
            asked = result.output.approvals
            verdicts = {call.tool_call_id: decide(call.args_as_dict()) for call in asked}
            result = await agent.run(
                message_history=result.all_messages(),
                deferred_tool_results=DeferredToolResults(approvals=verdicts),
            )
        return result.output

    return lambda decide=None: asyncio.run(run(decide))


def langchain(tools, url, *, build=None, is_async=False):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command

    from toolwire.integrations.langchain import to_langchain

    # Its pool would outlast each run's event loop.
    closing = {"Connection": "close"}
    model = ChatOpenAI(model="gpt-4o", base_url=url, api_key="k", default_headers=closing)
    agent = (build or create_agent)(model, to_langchain(tools), checkpointer=InMemorySaver())

    async def run(decide):
        given, config = {"messages": [("user", "Go.")]}, {"configurable": {"thread_id": "one"}}
        while True:
            if is_async:
                state = await agent.ainvoke(given, config, context="mine")
            else:
                state = agent.invoke(given, config, context="mine")
            if "__interrupt__" not in state:
                return state["messages"][-1].text
            given = Command(
                resume={
                    one.id: {"approve" if decide(one.value["args"]) else "deny": [one.value["id"]]}
                    for one in state["__interrupt__"]
                }
            )

    return lambda decide=None: asyncio.run(run(decide))


def langchain_async(tools, url):
    return langchain(tools, url, is_async=True)


def langgraph(tools, url):
    """All of a turn's calls share one node, which runs again in full after each pause."""
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    def build(model, tools, checkpointer):
        bound, graph = model.bind_tools(tools), StateGraph(MessagesState)
        graph.add_node("model", lambda state: {"messages": bound.invoke(state["messages"])})
        graph.add_node("tools", ToolNode(tools)).add_edge("tools", "model")
        graph.add_edge(START, "model").add_conditional_edges("model", tools_condition)
        return graph.compile(checkpointer)

    return langchain(tools, url, build=build)


def llama_index(tools, url):
    from llama_index.core.agent.workflow import FunctionAgent
    from llama_index.core.workflow import HumanResponseEvent, InputRequiredEvent
    from llama_index.llms.openai import OpenAI

    from toolwire.integrations.llama_index import to_llama_index

    hosted = to_llama_index(tools)

    async def run(decide):
        model = OpenAI(model="gpt-4o", api_base=url, api_key="k")
        handler = FunctionAgent(tools=hosted, llm=model).run("Go.")
        async for event in handler.stream_events():
            if isinstance(event, InputRequiredEvent):
                handler.ctx.send_event(HumanResponseEvent(id=event.id, approve=decide(event.args)))
        return str(await handler)

    return lambda decide=None: asyncio.run(run(decide))


@pytest.fixture(params=[pydantic_ai, langchain, langchain_async, langgraph, llama_index])
def framework(request):
    return request.param


@pytest.fixture
def start(framework, mock_provider):
    """Gives a function that plays turns, and returns each result or error code of that run."""

    def start(tools):
        run = framework(tools, mock_provider.base_url("openai-chat"))

        def play(*turns, decide=None):
            mock_provider.script(*(calls(*turn) for turn in turns), "Done.")
            assert run(decide) == "Done."
            sent = mock_provider.requests[-1].body["messages"]
            results = [message["content"] for message in sent if message["role"] == "tool"]
            return [code_or_text(result) for result in results[-sum(map(len, turns)) :]]

        return play

    return start


def code_or_text(content):
    if "error_code" not in content:
        return content
    failure = json.loads(content)
    return json.loads(failure.get("error", content))["error_code"]


def test_arguments_are_held_to_the_declared_schema(start, mock_provider):
    @tw.tool(name="math.add", examples=[{"config": 1}])
    def add(config: int, run_manager: int = 0, input: int = 0, self: int = 0) -> dict:
        """Add."""
        return {"sum": config + run_manager + input + self}

    name, every = f"math_add_{digest('math.add')[:6]}", add.input_schema
    results = start([add])(
        [(name, dict.fromkeys(every["properties"], 1))],
        [(name, {"config": "one"})],
        [(name, {"config": 1, "dryRun": True})],
    )
    assert results == ['{"sum":4}', "INVALID_ARGUMENTS", "INVALID_ARGUMENTS"]
    declared = mock_provider.requests[0].body["tools"][0]["function"]
    assert declared["description"] == 'Add.\nExample arguments: {"config":1}'
    assert declared["parameters"]["properties"] == every["properties"]


def test_the_ledger_lasts_for_one_run(start, mock_provider):
    ran = []

    @tw.tool(timeout=0.05)
    async def slow():
        ran.append("slow")
        await asyncio.sleep(30)

    @tw.tool(once=True)
    def pay():
        ran.append("pay")
        return "paid"

    play = start([slow, pay])
    for runs in (1, 2):
        results = play(["slow"], ["pay", "pay"], ["slow"], ["pay"])
        assert results == ["TIMEOUT", "paid", "paid", "OUTCOME_UNKNOWN", "paid"]
        assert ran == ["slow", "pay"] * runs


def test_breakers_and_hooks_hold_and_a_secret_stays_hidden(start, mock_provider):
    outcomes = []

    class Watch(tw.Hooks):
        def after_call(self, outcome):
            outcomes.append(outcome.unknown)

    def flaky(n: int):
        raise OSError("hunter2")

    play = start(tw.Toolbox([flaky], breaker_failures=1, hooks=[Watch()]))
    assert play([("flaky", {"n": 1})], [("flaky", {"n": 2})]) == ["TOOL_FAILED", "CIRCUIT_OPEN"]
    assert outcomes == [True, False]
    assert "hunter2" not in json.dumps(mock_provider.requests[-1].body)


def test_only_approved_calls_run_and_each_runs_once(start):
    paid, asked = [], []

    @tw.tool(needs_approval=lambda args: args["amount"] > 10)
    def pay(amount: int):
        paid.append(amount)
        return "paid"

    def crash():
        raise OSError

    def decide(args):
        assert args["amount"] not in paid
        asked.append(args["amount"])
        return args["amount"] == 20

    turn = [("pay", {"amount": amount}) for amount in (1, 20, 30)]
    results = start([pay, crash])(["crash"], turn, ["crash"], decide=decide)
    assert (sorted(paid), set(asked)) == ([1, 20], {20, 30})
    assert (results.count("paid"), results[-1]) == (2, "OUTCOME_UNKNOWN")


@pytest.mark.parametrize(
    ("sequential", "max_concurrency", "most"), [(True, 16, 1), (False, 2, 2), (False, 16, 3)]
)
def test_calls_overlap_only_as_far_as_allowed(start, sequential, max_concurrency, most):
    running, counts, full = [], [], threading.Event()

    @tw.tool(sequential=sequential)
    def work(n: int):
        running.append(n)
        counts.append(len(running))
        if len(running) >= most:
            full.set()
        full.wait(10)
        time.sleep(0.03)
        running.remove(n)

    box = tw.Toolbox([work], max_concurrency=max_concurrency)
    start(box)([("work", {"n": n}) for n in range(3)])
    assert max(counts) == most


def test_a_handler_gets_the_context_and_a_new_key_for_a_repeat(start, framework):
    seen = []

    def look(context: tw.Context):
        seen.append(context)

    start([look])([("look", {}, "call_a"), ("look", {}, "call_b")])
    assert {context.call_id for context in seen} == {"call_a", "call_b"}
    assert len({context.idempotency_key for context in seen}) == 2
    assert hasattr(seen[0].value, "store") if framework is llama_index else seen[0].value == "mine"


def test_media_becomes_the_frameworks_own():
    from pydantic_ai import Agent, BinaryContent
    from pydantic_ai.models.test import TestModel

    from toolwire.integrations.langchain import to_langchain
    from toolwire.integrations.llama_index import to_llama_index
    from toolwire.integrations.pydantic_ai import to_pydantic_ai

    def draw():
        return ["A dot.", tw.Media("image/png", PNG)]

    assert to_langchain([draw])[0].invoke({}) == [
        {"type": "text", "text": "A dot."},
        {"type": "image", "mime_type": "image/png", "base64": PNG},
    ]
    text, image = to_llama_index([draw])[0].call().blocks
    assert (text.text, image.resolve_image(as_base64=True).read()) == ("A dot.", PNG.encode())
    result = asyncio.run(Agent(TestModel(), toolsets=[to_pydantic_ai([draw])]).run("Go."))
    text, image = result.all_messages()[2].parts[0].content
    assert (text, isinstance(image, BinaryContent) and image.base64) == ("A dot.", PNG)


def test_approval_is_never_skipped_where_nobody_can_be_asked():
    from pydantic_ai import Agent, UserError
    from pydantic_ai.models.test import TestModel

    from toolwire.integrations.langchain import to_langchain
    from toolwire.integrations.llama_index import to_llama_index
    from toolwire.integrations.pydantic_ai import to_pydantic_ai

    ran = []
    tools = [tw.tool(lambda: ran.append(1), name="pay", needs_approval=True)]
    with pytest.raises(tw.RunError, match="needs approval"):
        to_langchain(tools)[0].invoke({})
    with pytest.raises(tw.RunError, match="needs approval"):
        asyncio.run(to_llama_index(tools)[0].acall())
    with pytest.raises(UserError, match="DeferredToolRequests"):
        asyncio.run(Agent(TestModel(), toolsets=[to_pydantic_ai(tools)]).run("Go."))
    assert ran == []


def test_what_a_framework_cannot_call_is_refused(start):
    with pytest.raises(tw.NotPortable, match="web_search"):
        start([tw.Builtin("web_search")])
    with pytest.raises(tw.InputError, match="no handler"):
        start([tw.Tool("bare", "", {})])
