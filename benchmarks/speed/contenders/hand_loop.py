"""The loop that drives every peer. It validates nothing, and calls the tools one by one, inline."""

import json

from scenario import declarations


class HandLoop:
    """A subclass gives `send(messages)`, `read(reply)`, `fold()` and `results(done)`.

    `read` returns the turn's messages, its text, and its (id, name, args) calls. `fold` is sent a
    stream's events and then None, and yields the same.
    """

    def __init__(self, functions):
        self.functions = {function.__name__: function for function in functions}
        self.declarations = declarations(len(functions))

    def user(self, text):
        return {"role": "user", "content": text}

    def events(self, messages):
        return self.send(messages, stream=True)

    def streamed(self, events):
        next(folding := self.fold())
        for event in events:
            folding.send(event)
        return folding.send(None)

    def run(self, prompt, history=()):
        return self._loop([*history, self.user(prompt)], lambda sent: self.read(self.send(sent)))

    def stream(self, prompt):
        return self._loop([self.user(prompt)], lambda sent: self.streamed(self.events(sent)))[0]

    def _loop(self, messages, ask):
        while True:
            said, text, calls = ask(messages)
            messages += said
            if not calls:
                return text, messages
            done = [(id, name, self.functions[name](**args)) for id, name, args in calls]
            messages += self.results(done)

    def astream(self, prompt):
        return self.arun(prompt, stream=True)

    async def arun(self, prompt, stream=False):
        messages = [self.user(prompt)]
        while True:
            if stream:
                next(folding := self.fold())
                async for event in await self.events(messages):
                    folding.send(event)
                said, text, calls = folding.send(None)
            else:
                said, text, calls = self.read(await self.send(messages))
            if not calls:
                return text
            done = [(id, name, await self.functions[name](**args)) for id, name, args in calls]
            messages += said + self.results(done)


class Chat(HandLoop):
    """On anything shaped like `chat.completions.create`."""

    def __init__(self, functions, create):
        super().__init__(functions)
        self.create = create
        self.tools = [{"type": "function", "function": one} for one in self.declarations]

    def send(self, messages, **options):
        return self.create(messages=messages, tools=self.tools, **options)

    def read(self, reply):
        message = reply.choices[0].message
        calls = [(c.id, c.function.name, c.function.arguments) for c in message.tool_calls or ()]
        return self._turn(message.content, calls)

    def fold(self):
        text, calls = [], {}
        while (chunk := (yield)) is not None:
            for choice in chunk.choices:
                if choice.delta.content:
                    text.append(choice.delta.content)
                for call in choice.delta.tool_calls or ():
                    if call.index not in calls:
                        calls[call.index] = call.id, call.function.name, []
                    calls[call.index][2].append(call.function.arguments)
        whole = [(id, name, "".join(pieces)) for id, name, pieces in calls.values()]
        yield self._turn("".join(text) or None, whole)

    def _turn(self, text, calls):
        message = {"role": "assistant", "content": text}
        if calls:
            message["tool_calls"] = [
                {"id": id, "type": "function", "function": {"name": name, "arguments": args}}
                for id, name, args in calls
            ]
        return [message], text, [(id, name, json.loads(args)) for id, name, args in calls]

    def results(self, done):
        return [{"role": "tool", "tool_call_id": id, "content": json.dumps(v)} for id, _, v in done]


class Responses(HandLoop):
    """On anything shaped like `responses.create`."""

    def __init__(self, functions, create):
        super().__init__(functions)
        self.create = create
        self.tools = [{"type": "function", "strict": False, **one} for one in self.declarations]

    def send(self, messages, **options):
        return self.create(input=messages, tools=self.tools, store=False, **options)

    def read(self, reply):
        calls = [item for item in reply.output if item.type == "function_call"]
        if not calls:
            text = reply.output[0].content[0].text
            return [{"role": "assistant", "content": text}], text, []
        said = [
            {"type": c.type, "call_id": c.call_id, "name": c.name, "arguments": c.arguments}
            for c in calls
        ]
        return said, None, [(c.call_id, c.name, json.loads(c.arguments)) for c in calls]

    def fold(self):
        while (event := (yield)) is not None:
            last = event
        yield self.read(last.response)

    def results(self, done):
        kind = "function_call_output"
        return [{"type": kind, "call_id": id, "output": json.dumps(v)} for id, _, v in done]
