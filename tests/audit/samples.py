"""Small tools and requests for the audit's tests."""

from toolwire.audit import audit

TEXT = {"type": "string"}
USER = [{"role": "user", "content": "Hi"}]


def holding(value, name="a", **more):
    closed = {"required": [name], "additionalProperties": False}
    return {"type": "object", "properties": {name: value}, **closed, **more}


def tool(name="t", schema=None, **more):
    schema = holding(TEXT) if schema is None else schema
    return {"name": name, "description": "A tool.", "inputSchema": schema, **more}


def many(count, **more):
    return [tool(f"t{number}", **more) for number in range(count)]


def target(source, to, **options):
    return audit(source, to=to, **options).targets[to]


def codes(found, *severities):
    return [f.code for f in found.findings if not severities or f.severity in severities]
