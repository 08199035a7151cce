"""A support bot written for one provider. `toolwire audit` reads it without running it."""

import json

from openai import OpenAI

REFUND = {
    "type": "function",
    "function": {
        "name": "refund",
        "description": "Refund part or all of an order.",
        "strict": True,
        "parameters": {
            "type": "object",
            "properties": {
                "order": {"type": "string", "pattern": "^ORD-[0-9]+$"},
                "amount": {"type": "number", "maximum": 500},
            },
            "required": ["order", "amount"],
            "additionalProperties": False,
        },
    },
}


def requested_refunds(complaint):
    response = OpenAI().chat.completions.create(
        model="gpt-5.4",
        messages=[{"role": "user", "content": complaint}],
        tools=[REFUND],
        tool_choice="required",
    )
    calls = response.choices[0].message.tool_calls
    return [json.loads(call.function.arguments) for call in calls]
