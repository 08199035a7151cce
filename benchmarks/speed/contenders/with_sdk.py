"""Each vendor's own SDK: `create` with plain data, and raw events in place of stream helpers."""

import json
from functools import partial

from contenders.hand_loop import Chat, HandLoop, Responses
from scenario import KEY, MAX_TOKENS, MODELS


def client(dialect, url, functions, is_async=False, aiohttp=False):
    model = MODELS[dialect]
    if dialect == "gemini":
        return Gemini(functions, url, is_async)  # It uses aiohttp wherever that is installed.
    if dialect == "anthropic":
        import anthropic as sdk

        build = sdk.AsyncAnthropic if is_async else sdk.Anthropic
    else:
        import openai as sdk

        build = sdk.AsyncOpenAI if is_async else sdk.OpenAI
    api = build(
        base_url=url, api_key=KEY, http_client=sdk.DefaultAioHttpClient() if aiohttp else None
    )
    if dialect == "anthropic":
        loop, create, limit = Anthropic, api.messages.create, "max_tokens"
    elif dialect == "openai-chat":
        loop, create, limit = Chat, api.chat.completions.create, "max_completion_tokens"
    else:
        loop, create, limit = Responses, api.responses.create, "max_output_tokens"
    return loop(functions, partial(create, model=model, **{limit: MAX_TOKENS}))


class Anthropic(HandLoop):
    def __init__(self, functions, create):
        super().__init__(functions)
        tools = [{"input_schema": one.pop("parameters"), **one} for one in self.declarations]
        self.create = partial(create, tools=tools)

    def send(self, messages, **options):
        return self.create(messages=messages, **options)

    def read(self, reply):
        text = "".join(block.text for block in reply.content if block.type == "text")
        calls = [(b.id, b.name, b.input) for b in reply.content if b.type == "tool_use"]
        return self._turn(text, calls)

    def fold(self):
        text, calls = [], []
        while (event := (yield)) is not None:
            if event.type == "content_block_delta":
                if event.delta.type == "text_delta":
                    text.append(event.delta.text)
                else:
                    calls[-1][2].append(event.delta.partial_json)
            elif event.type == "content_block_start" and event.content_block.type == "tool_use":
                calls.append((event.content_block.id, event.content_block.name, []))
        whole = [(id, name, json.loads("".join(pieces))) for id, name, pieces in calls]
        yield self._turn("".join(text), whole)

    def _turn(self, text, calls):
        blocks = [{"type": "tool_use", "id": i, "name": n, "input": args} for i, n, args in calls]
        return [{"role": "assistant", "content": blocks or text}], text, calls

    def results(self, done):
        kind = "tool_result"
        blocks = [{"type": kind, "tool_use_id": id, "content": json.dumps(v)} for id, _, v in done]
        return [{"role": "user", "content": blocks}]


class Gemini(HandLoop):
    """With the SDK's own types, which it need not validate again at each request."""

    def __init__(self, functions, url, is_async):
        from google.genai import Client, types

        super().__init__(functions)
        self.types, self.api = types, Client(api_key=KEY, http_options={"base_url": url})
        self.models = self.api.aio.models if is_async else self.api.models
        tools = [{"parameters_json_schema": d.pop("parameters"), **d} for d in self.declarations]
        config = types.GenerateContentConfig(
            tools=[{"function_declarations": tools}],
            max_output_tokens=MAX_TOKENS,
            automatic_function_calling={"disable": True},
        )
        self.options = {"model": MODELS["gemini"], "config": config}

    def user(self, text):
        return self.types.Content(role="user", parts=[{"text": text}])

    def send(self, messages):
        return self.models.generate_content(contents=messages, **self.options)

    def events(self, messages):
        return self.models.generate_content_stream(contents=messages, **self.options)

    def read(self, reply):
        return self._turn(reply.candidates[0].content)

    def fold(self):
        content, values = None, {}
        while (chunk := (yield)) is not None:
            content = content or chunk.candidates[0].content
            call = chunk.candidates[0].content.parts[0].function_call
            for value in (call and call.partial_args) or ():
                piece = value.number_value if value.string_value is None else value.string_value
                values.setdefault(value.json_path[2:].partition("[")[0], []).append(piece)
        if call := content.parts[0].function_call:
            call.will_continue = None
            call.args = {name: "".join(values[name]) for name in ("city", "units")}
            call.args |= {"days": int(values["days"][0]), "tags": values["tags"]}
        yield self._turn(content)

    def _turn(self, content):
        calls = [part.function_call for part in content.parts if part.function_call]
        return [content], content.parts[0].text, [(c.id, c.name, c.args) for c in calls]

    def results(self, done):
        parts = [{"function_response": {"id": i, "name": n, "response": v}} for i, n, v in done]
        return [self.types.Content(role="user", parts=parts)]
