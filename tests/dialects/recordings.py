"""Ways to walk the recorded traffic and to compare what a codec wrote with what it read."""

from tests.support import traffic
from toolwire.core.tools import DIALECTS
from toolwire.dialects.codec import codec
from toolwire.dialects.parsing import parse


def recorded(dialect, field):
    """(id, body) for each request, or for each `response` or `sse` that is a whole reply."""
    found = [
        (record["id"], record[field])
        for record in traffic(dialect)
        if record.get(field) and (field == "request" or record.get("expect"))
    ]
    assert found
    return found


def replies_of_every_dialect():
    for dialect in DIALECTS:
        for name, body in recorded(dialect, "response") + recorded(dialect, "sse"):
            yield name, parse(body, dialect)


def streamed(dialect, reply, text_ahead=False):
    encoder = codec(dialect).stream_encoder(reply.id or "id", reply.model or "model")
    frames = [encoder.start(), encoder.ping()]
    if text_ahead and reply.text:
        frames += encoder.text(reply.text[:3]), encoder.ping(), encoder.text(reply.text[3:])
    return b"".join([*frames, encoder.finish(reply)])


def without_blanks(value):
    """`value` without the fields that say nothing: nulls, empty lists and empty descriptions."""
    if isinstance(value, list):
        return [without_blanks(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: item if key in ("input", "args") else without_blanks(item)
        for key, item in value.items()
        if item is not None and item != [] and (key, item) != ("description", "")
    }


def differences(given, written, path=""):
    """The paths at which two JSON values differ: `-` lost, `+` added, `~` changed."""
    if isinstance(given, dict) and isinstance(written, dict):
        found = {f"-{path}/{key}" for key in given.keys() - written.keys()}
        found |= {f"+{path}/{key}" for key in written.keys() - given.keys()}
        shared = given.keys() & written.keys()
        return found.union(*(differences(given[k], written[k], f"{path}/{k}") for k in shared))
    if isinstance(given, list) and isinstance(written, list) and len(given) == len(written):
        pairs = zip(given, written, strict=True)
        return set().union(*(differences(a, b, f"{path}/*") for a, b in pairs))
    return set() if given == written else {f"~{path}"}
