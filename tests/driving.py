"""Running an agent through each of its four faces, and reading what its model was told."""

import asyncio
import json

from toolwire.core.tools import DIALECTS
from toolwire.testing import Say

__all__ = ["DIALECTS", "FACES", "MODES", "calls", "codes", "go", "told"]

MODES = ["run", "arun"]
FACES = [*MODES, "stream", "astream"]


def go(face, agent, prompt="Go.", **options):
    if face == "run":
        return agent.run(prompt, **options)
    if face == "arun":
        return asyncio.run(agent.arun(prompt, **options))
    if face == "stream":
        with agent.stream(prompt, **options) as events:
            list(events)
        return events.run

    async def drain():
        async with agent.astream(prompt, **options) as events:
            async for _ in events:
                pass
        return events.run

    return asyncio.run(drain())


def calls(*made, **options):
    """A reply that makes these calls. A bare name is a call without arguments."""
    return Say(calls=[(call, {}) if isinstance(call, str) else call for call in made], **options)


def codes(run):
    return [outcome.error for outcome in run.calls]


def told(outcome):
    """The failure as the model saw it."""
    assert outcome.result.is_error
    return json.loads(outcome.result.text)
