"""Reading a structured answer, and objecting to a bad one."""

import re
from typing import Any

from toolwire.client.chain import Exchange
from toolwire.core.json import dumps, loads
from toolwire.core.messages import Message, Text
from toolwire.core.replies import Reply
from toolwire.core.requests import OutputFormat
from toolwire.schema.outputs import output_type
from toolwire.schema.problems import Invalid, Problem
from toolwire.schema.validation import validator

_FENCED = re.compile(r"```(?:json)?\s(.*)```", re.DOTALL | re.IGNORECASE)


class Output:
    """The contract of an answer of type `kind`."""

    def __init__(self, kind: Any) -> None:
        declared = output_type(kind)
        self.format = OutputFormat(declared.schema, declared.name)
        self.build = declared.build
        self._validator = validator(declared.schema)

    def read(self, reply: Reply, exchange: Exchange) -> Any:
        """The reply's text as JSON that fits the declared schema. Raises `Invalid`."""
        text = reply.text.strip()
        fenced = _FENCED.fullmatch(text)
        try:
            value = loads(fenced[1] if fenced else text)
        except ValueError as error:
            raise Invalid([Problem("", f"one JSON value and no other text ({error})")]) from None
        assert exchange.plan is not None
        value, repairs = self._validator.check(exchange.plan.restore_output(value))
        exchange.notes += repairs
        return value

    def objection(self, exchange: Exchange, reply: Reply) -> Message | None:
        if reply.stop != "end":
            return None
        try:
            self.build(self.read(reply, exchange))
        except Invalid as invalid:
            words = (
                "Your answer does not fit the required JSON schema. Fix these problems and "
                f"answer again with the JSON alone: {dumps(invalid.problems).decode()}"
            )
            return Message("user", (Text(words),))
        return None
