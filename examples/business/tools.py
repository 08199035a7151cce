"""Twelve business tools that act on a sandbox: a dict that starts as `state.yaml`.

Nothing here touches a real service, and no code that a model writes is executed.
"""

import ast
import operator
import sqlite3
from contextlib import closing
from typing import Annotated, Literal

from pydantic import Field

from toolwire import Context, ToolError, tool

Sandbox = Context[dict]
_READS = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION}
_ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}


@tool(idempotent=True)
def query_database(sql: str, sandbox: Sandbox) -> list[dict]:
    """Run a read-only SQL query on the company database. Tables: customers(name, email, country),
    orders(id, customer, total, status), products(name, price, stock), employees(name, email, team).
    """
    with closing(sqlite3.connect(":memory:")) as database:
        for table, rows in sandbox.value["database"].items():
            database.execute(f"CREATE TABLE {table} ({', '.join(rows[0])})")
            slots = ", ".join(f":{column}" for column in rows[0])
            database.executemany(f"INSERT INTO {table} VALUES ({slots})", rows)
        database.set_authorizer(lambda action, *_: 0 if action in _READS else sqlite3.SQLITE_DENY)
        database.row_factory = sqlite3.Row
        try:
            return [dict(row) for row in database.execute(sql).fetchmany(100)]
        except sqlite3.Error as error:
            raise ToolError(str(error), code="BAD_QUERY") from None


@tool
def create_calendar_event(
    title: str,
    start: Annotated[
        str,
        Field(description="YYYY-MM-DDTHH:MM", pattern="^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:]{5}$"),
    ],
    sandbox: Sandbox,
    minutes: int = 30,
) -> dict:
    """Put a new event on the user's calendar."""
    if any(event["start"] == start for event in sandbox.value["events"]):
        raise ToolError(f"Another event starts at {start}.", code="SLOT_TAKEN")
    return _record(sandbox, "events", title=title, start=start, minutes=minutes)


@tool
def send_slack_message(
    channel: Annotated[str, Field(description="#channel or @user")], text: str, sandbox: Sandbox
) -> dict:
    """Post a message to a Slack channel or person."""
    return _record(sandbox, "slack", channel=channel, text=text)


@tool
def create_jira_issue(
    project: Literal["WEB", "API", "OPS"],
    summary: str,
    sandbox: Sandbox,
    kind: Literal["bug", "task", "story"] = "task",
    priority: Literal["low", "medium", "high"] = "medium",
) -> dict:
    """Open a new issue in Jira."""
    key = f"{project}-{101 + len(sandbox.value['issues'])}"
    return _record(
        sandbox, "issues", key=key, project=project, summary=summary, kind=kind, priority=priority
    )


@tool
def access_s3(
    action: Literal["list", "read", "write", "delete"],
    bucket: str,
    sandbox: Sandbox,
    key: str = "",
    content: str = "",
) -> dict:
    """List, read, write or delete files in an Amazon S3 bucket."""
    files = _find(sandbox.value["s3"], bucket, "bucket")
    if action == "list":
        return {"keys": [name for name in files if name.startswith(key)]}
    if action == "write":
        files[key] = content
        return {"written": key}
    found = _find(files, key, "file")
    if action == "read":
        return {"content": found}
    del files[key]
    return {"deleted": key}


@tool(idempotent=True)
def get_stripe_customer(email: str, sandbox: Sandbox) -> dict:
    """Look up a customer's subscription, balance and last charge in Stripe."""
    return _find(sandbox.value["stripe"], email, "customer")


@tool(idempotent=True)
def get_directions(
    origin: str,
    destination: str,
    sandbox: Sandbox,
    mode: Literal["driving", "walking", "cycling", "transit"] = "driving",
) -> dict:
    """Get the route, distance and travel time between two places."""
    for route in sandbox.value["routes"]:
        if all(end in f"{origin} {destination}".lower() for end in route["ends"]):
            return {"km": route["km"], "minutes": _find(route["minutes"], mode, "route by")}
    raise ToolError("No route was found.", code="NOT_FOUND")


@tool(idempotent=True)
def translate_text(
    text: str,
    target_language: Annotated[str, Field(description="ISO 639-1 code")],
    sandbox: Sandbox,
) -> dict:
    """Translate the given text into another language."""
    phrases = _find(sandbox.value["phrases"], target_language, "language")
    return {"translation": _find(phrases, text.lower().strip(" .!"), "phrase")}


@tool(idempotent=True)
def run_python(code: str) -> dict:
    """Run Python code and return its output."""
    try:
        [statement] = ast.parse(code).body
        return {"output": f"{_calculate(statement):.12g}"}
    except SyntaxError, ValueError, TypeError, ArithmeticError:
        raise ToolError("This sandbox runs one arithmetic expression only.") from None


@tool
def generate_image(
    prompt: str, sandbox: Sandbox, shape: Literal["square", "landscape", "portrait"] = "square"
) -> dict:
    """Create a new image from a text description."""
    url = f"https://images.example.com/{1 + len(sandbox.value['images'])}.png"
    return _record(sandbox, "images", url=url, prompt=prompt, shape=shape)


@tool
def send_email(to: str, subject: str, body: str, sandbox: Sandbox) -> dict:
    """Send an email to an address."""
    return _record(sandbox, "emails", to=to, subject=subject, body=body)


@tool(once=True)
def make_payment(
    recipient: str,
    amount: Annotated[float, Field(gt=0)],
    currency: Literal["USD", "EUR", "GBP", "JPY", "CNY"],
    sandbox: Sandbox,
) -> dict:
    """Pay a supplier or person from the company account."""
    if amount > sandbox.value["funds"][currency]:
        raise ToolError(f"The {currency} account holds too little.", code="INSUFFICIENT_FUNDS")
    sandbox.value["funds"][currency] -= amount
    return _record(sandbox, "payments", recipient=recipient, amount=amount, currency=currency)


def _record(sandbox: Sandbox, collection: str, **entry: object) -> dict:
    sandbox.value[collection].append(entry)
    return {"success": True, **entry}


def _find(entries: dict, key: str, kind: str):
    if key not in entries:
        raise ToolError(f"There is no {kind} {key!r}.", code="NOT_FOUND")
    return entries[key]


def _calculate(node: ast.AST) -> float:
    match node:
        case ast.Expr(inner) | ast.Call(ast.Name("print"), [inner]):
            return _calculate(inner)
        case ast.Constant(int(number) | float(number)):
            return float(number)
        case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
            return _ARITHMETIC[type(op)](_calculate(left), _calculate(right))
    raise ValueError("not arithmetic")
