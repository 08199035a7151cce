"""Each official SDK as a conversation: `step` asks once, and answers every call with "Sun"."""

import json

from tests.gateway.running import ASK, SCHEMA
from tests.support import need_module

openai, anthropic, genai = map(need_module, ("openai", "anthropic", "google.genai"))
FUNCTION = {"name": "weather", "parameters": SCHEMA}


class Conversation:
    def __init__(self, model, stream):
        self.model, self.stream, self.history = model, stream, [ASK]

    def finish(self):
        """The answer, and the arguments of every call on the way."""
        seen = []
        with self.connect() as client:
            while True:
                text, calls = self.step(client)
                if not calls:
                    return text, seen
                seen += calls

    def ask(self, api, final, **request):
        if not self.stream:
            return api.create(model=self.model, **request)
        with api.stream(model=self.model, **request) as events:
            return getattr(events, final)()

    def connect(self):
        return openai.OpenAI(max_retries=0)


class Chat(Conversation):
    def step(self, client):
        request = {"messages": self.history, "tools": [{"type": "function", "function": FUNCTION}]}
        said = (
            self.ask(client.chat.completions, "get_final_completion", **request).choices[0].message
        )
        calls = said.tool_calls or []
        self.history += [said]
        self.history += [{"role": "tool", "tool_call_id": c.id, "content": "Sun"} for c in calls]
        return said.content, [json.loads(call.function.arguments) for call in calls]


class Responses(Conversation):
    def step(self, client):
        request = {"input": self.history, "tools": [{"type": "function", **FUNCTION}]}
        reply = self.ask(client.responses, "get_final_response", **request)
        calls = [item for item in reply.output if item.type == "function_call"]
        result = {"type": "function_call_output", "output": "Sun"}
        self.history += reply.output + [result | {"call_id": call.call_id} for call in calls]
        return reply.output_text, [json.loads(call.arguments) for call in calls]


class Messages(Conversation):
    def connect(self):
        return anthropic.Anthropic(max_retries=0)

    def step(self, client):
        request = {"messages": self.history, "tools": [{"name": "weather", "input_schema": SCHEMA}]}
        blocks = self.ask(client.messages, "get_final_message", max_tokens=99, **request).content
        calls = [block for block in blocks if block.type == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": c.id, "content": "Sun"} for c in calls]
        self.history += (
            {"role": "assistant", "content": blocks},
            {"role": "user", "content": results},
        )
        text = "".join(block.text for block in blocks if block.type == "text")
        return text, [call.input for call in calls]


class Gemini(Conversation):
    def connect(self):
        self.history = ["Weather?"]
        return genai.Client(vertexai=False)

    def step(self, client):
        tool = {"function_declarations": [{"name": "weather", "parameters_json_schema": SCHEMA}]}
        request = {"model": self.model, "contents": self.history, "config": {"tools": [tool]}}
        if self.stream:
            pieces = list(client.models.generate_content_stream(**request))
        else:
            pieces = [client.models.generate_content(**request)]
        calls = [call.args for piece in pieces for call in piece.function_calls or ()]
        result = {"function_response": {"name": "weather", "response": {"output": "Sun"}}}
        self.history += [piece.candidates[0].content for piece in pieces]
        self.history += [{"role": "user", "parts": [result] * len(calls)}]
        return "" if calls else "".join(piece.text or "" for piece in pieces), calls


SDKS = [Chat, Responses, Messages, Gemini]
