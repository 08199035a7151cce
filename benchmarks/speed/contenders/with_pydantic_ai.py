"""Pydantic AI's model classes, asked directly, which spares it the agent's graph."""

import asyncio

from contenders.hand_loop import HandLoop
from pydantic_ai import messages as m
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition
from scenario import KEY, MAX_TOKENS, MODELS


class client(HandLoop):
    def __init__(self, dialect, url, functions, is_async=False):
        super().__init__(functions)
        if dialect == "anthropic":
            from pydantic_ai.models.anthropic import AnthropicModel as Model
            from pydantic_ai.providers.anthropic import AnthropicProvider as Provider
        elif dialect == "gemini":
            from pydantic_ai.models.google import GoogleModel as Model
            from pydantic_ai.providers.google import GoogleProvider as Provider
        else:
            from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
            from pydantic_ai.providers.openai import OpenAIProvider as Provider

            Model = OpenAIChatModel if dialect == "openai-chat" else OpenAIResponsesModel
        self.model = Model(MODELS[dialect], provider=Provider(base_url=url, api_key=KEY))
        tools = [
            ToolDefinition(parameters_json_schema=one.pop("parameters"), **one)
            for one in self.declarations
        ]
        self.options = {"max_tokens": MAX_TOKENS}, ModelRequestParameters(function_tools=tools)
        self.wait = (lambda it: it) if is_async else asyncio.new_event_loop().run_until_complete

    def user(self, text):
        return m.ModelRequest([m.UserPromptPart(text)])

    def send(self, messages):
        return self.wait(self.model.request(messages, *self.options))

    def read(self, reply):
        calls = [(c.tool_call_id, c.tool_name, c.args_as_dict()) for c in reply.tool_calls]
        return [reply], reply.text, calls

    def events(self, messages):
        return self.model.request_stream(messages, *self.options)

    def streamed(self, request):
        async def drain():
            async with request as events:
                async for _ in events:
                    pass
            return events.get()

        return self.read(self.wait(drain()))

    def results(self, done):
        return [m.ModelRequest([m.ToolReturnPart(name, value, id) for id, name, value in done])]
