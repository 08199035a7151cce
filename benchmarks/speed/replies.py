"""A model's turn in each dialect: whole, or as the events of a stream.

A turn is `text`, or `calls`, each an (id, name, pieces of its `city` argument).
"""

import json

from scenario import ARGUMENTS, MODELS


def _args(pieces):
    return {**ARGUMENTS, "city": "".join(pieces)}


def _fragments(pieces):
    return [json.dumps(_args([]))[:-2], *pieces, '"}']


def chat(text, calls):
    head = {"id": "chatcmpl-1", "created": 1, "model": MODELS["openai-chat"]}
    usage = {"prompt_tokens": 90, "completion_tokens": 10, "total_tokens": 100}
    stop, message = "tool_calls" if calls else "stop", {"role": "assistant", "content": text}

    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return {**head, "object": "chat.completion.chunk", "choices": [choice]}

    events = [chunk(dict(message))]
    for index, (id, name, pieces) in enumerate(calls):
        call = {"id": id, "type": "function", "function": {"name": name, "arguments": ""}}
        events.append(chunk({"tool_calls": [{"index": index, **call}]}))
        for piece in _fragments(pieces):
            events.append(
                chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
            )
        function = {"name": name, "arguments": json.dumps(_args(pieces))}
        message.setdefault("tool_calls", []).append({**call, "function": function})
    events += [chunk({}, stop), {**chunk({}), "choices": [], "usage": usage}, "[DONE]"]
    choice = {"index": 0, "message": message, "finish_reason": stop}
    return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}, events


def responses(text, calls):
    head = {"id": "resp_1", "object": "response", "created_at": 1, "tools": []}
    head |= {"model": MODELS["openai-responses"], "tool_choice": "auto"}
    head |= {"parallel_tool_calls": True}
    output, events = [], []

    def event(kind, **fields):
        events.append({"type": f"response.{kind}", "sequence_number": len(events), **fields})

    event("created", response={**head, "status": "in_progress", "output": []})
    for index, (id, name, pieces) in enumerate(calls):
        item = {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name}
        place, whole = {"output_index": index, "item_id": item["id"]}, json.dumps(_args(pieces))
        event("output_item.added", output_index=index, item={**item, "arguments": ""})
        for piece in _fragments(pieces):
            event("function_call_arguments.delta", **place, delta=piece)
        event("function_call_arguments.done", **place, name=name, arguments=whole)
        output.append({**item, "arguments": whole, "status": "completed"})
        event("output_item.done", output_index=index, item=output[-1])
    if text:
        item = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
        place = {"output_index": 0, "item_id": "msg_1", "content_index": 0}
        event("output_item.added", output_index=0, item={**item, "content": []})
        event("output_text.delta", **place, delta=text, logprobs=[])
        part = {"type": "output_text", "text": text, "annotations": []}
        output.append({**item, "content": [part]})
        event("output_item.done", output_index=0, item=output[-1])
    usage = {"input_tokens": 90, "output_tokens": 10, "total_tokens": 100}
    usage["input_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 0}
    body = {**head, "status": "completed", "output": output, "usage": usage}
    event("completed", response=body)
    return body, events


def anthropic(text, calls):
    usage = {"input_tokens": 90, "output_tokens": 10}
    head = {"id": "msg_1", "type": "message", "role": "assistant", "usage": usage}
    head |= {"model": MODELS["anthropic"], "stop_sequence": None}
    stop, content = {"stop_reason": "tool_use" if calls else "end_turn"}, []
    events = [{"type": "message_start", "message": {**head, "content": [], "stop_reason": None}}]

    def block(whole, emptied, deltas):
        place = {"index": len(content)}
        content.append(whole)
        events.append({"type": "content_block_start", **place, "content_block": whole | emptied})
        events.extend({"type": "content_block_delta", **place, "delta": one} for one in deltas)
        events.append({"type": "content_block_stop", **place})

    for id, name, pieces in calls:
        deltas = [{"type": "input_json_delta", "partial_json": one} for one in _fragments(pieces)]
        whole = {"type": "tool_use", "id": id, "name": name, "input": _args(pieces)}
        block(whole, {"input": {}}, deltas)
    if text:
        block({"type": "text", "text": text}, {"text": ""}, [{"type": "text_delta", "text": text}])
    events += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    return {**head, **stop, "content": content}, events


def gemini(text, calls):
    def reply(parts, **ending):
        candidate = {"content": {"role": "model", "parts": parts}, **ending}
        body = {"candidates": [candidate], "modelVersion": MODELS["gemini"], "responseId": "r1"}
        usage = {"promptTokenCount": 90, "candidatesTokenCount": 10, "totalTokenCount": 100}
        return {**body, "usageMetadata": usage} if ending else body

    def more(*values):
        return reply([{"functionCall": {"partialArgs": values, "willContinue": True}}])

    parts, events = [], []
    for id, name, pieces in calls:
        call, signed = {"id": id, "name": name}, {} if parts else {"thoughtSignature": "c2ln"}
        parts.append({"functionCall": {**call, "args": _args(pieces)}, **signed})
        tags = enumerate(ARGUMENTS["tags"])
        events += [
            reply([{"functionCall": {**call, "willContinue": True}, **signed}]),
            more(
                {"jsonPath": "$.days", "numberValue": ARGUMENTS["days"]},
                {"jsonPath": "$.units", "stringValue": ARGUMENTS["units"]},
                *({"jsonPath": f"$.tags[{at}]", "stringValue": tag} for at, tag in tags),
            ),
            *(more({"jsonPath": "$.city", "stringValue": p, "willContinue": True}) for p in pieces),
            more({"jsonPath": "$.city", "stringValue": ""}),
        ]
    events.append(reply([{"functionCall": {}} if calls else {"text": text}], finishReason="STOP"))
    return reply(parts or [{"text": text}], finishReason="STOP"), events
