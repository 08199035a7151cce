"""toolwire through its public API, with every default on."""

from scenario import KEY, MAX_TOKENS, MODELS

import toolwire as tw


class client:
    def __init__(self, dialect, url, functions, is_async=False, **options):
        spec = f"{dialect}:{MODELS[dialect]}"
        model = tw.Model(spec, base_url=url, api_key=KEY, max_tokens=MAX_TOKENS)
        self.agent = tw.Agent(model, [tw.tool(function) for function in functions], **options)

    def run(self, prompt, history=()):
        run = self.agent.run(prompt, history=history)
        return run.text, run.messages

    async def arun(self, prompt):
        return (await self.agent.arun(prompt)).text

    def stream(self, prompt):
        with self.agent.stream(prompt) as events:
            for _ in events:
                pass
        return events.run.text

    async def astream(self, prompt):
        async with self.agent.astream(prompt) as events:
            async for _ in events:
                pass
        return events.run.text


def converter(source, target):
    model = MODELS[target]
    return lambda payload: tw.convert(payload, target, source=source, model=model).payload
