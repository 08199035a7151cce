"""The record of a run, as it is saved."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from toolwire.core.errors import InputError
from toolwire.core.json import JSON, dumps, loads
from toolwire.core.replies import Attempt, Stop, Usage
from toolwire.core.wording import counted
from toolwire.evals.cases import Expected, Task

VERSION = 1
#: The classes of the confusion matrix that are not tools.
NO_TOOL, UNKNOWN_TOOL = "(no tool)", "(unknown tool)"
ENOUGH_CASES = 20

Fault = Literal[
    "malformed",
    "truncated",
    "unknown_tool",
    "unwanted_call",
    "missed_call",
    "wrong_tool",
    "invalid_arguments",
    "wrong_arguments",
    "task_failed",
]


class Call(Struct, frozen=True, omit_defaults=True):
    tool: str
    #: The model's text, where that is not a JSON object.
    args: JSON | str
    #: In a task, the `error_code` of a call that failed.
    error: str | None = None


class Answer(Struct, omit_defaults=True):
    """What a model did with a case, before any scoring."""

    #: False while the provider has failed to deliver one.
    given: bool = False
    calls: list[Call] = []
    text: str = ""
    stop: Stop = "end"
    attempts: list[Attempt] = []
    seconds: float = 0.0
    #: A task's final state, and why it ended without an answer if it did.
    state: Any = None
    unfinished: str | None = None


class Verdict(Struct, omit_defaults=True):
    """How an answer scored. None marks a level that the case does not measure."""

    fault: Fault | None = None
    problems: list[str] = []
    routed: bool | None = None
    #: The expected and the chosen class, for each call.
    pairs: list[tuple[str, str]] = []
    hallucinated: bool = False
    #: For each call to a real tool, whether it fits the schema.
    valid: list[bool] = []
    #: By `tool.field`: whether the schema allows it, and whether it is as expected.
    valid_fields: list[tuple[str, bool]] = []
    right_fields: list[tuple[str, bool]] = []
    arguments: bool | None = None
    task: bool | None = None


class Trial(Struct, omit_defaults=True):
    """One asking of one case. Without a verdict, `error` says which provider failed and how."""

    case: str
    #: Identifies the model, all that it was sent, and which repeat this is.
    key: str
    answer: Answer
    verdict: Verdict | None = None
    error: str | None = None
    #: The judge's rulings by question, and what they took.
    rulings: dict[str, bool] = {}
    judge_attempts: list[Attempt] = []


class CaseRecord(Struct, omit_defaults=True):
    #: Changes with what is asked or expected.
    digest: str
    place: str
    input: str
    accepted: tuple[tuple[Expected, ...], ...]
    tags: tuple[str, ...] = ()
    task: Task | None = None


class Coverage(Struct):
    positives: int
    negatives: int


class ToolScore(Struct):
    precision: float | None
    recall: float | None
    f1: float
    support: int


class FieldScore(Struct):
    validity: float | None
    accuracy: float | None
    compared: int


class Metrics(Struct, kw_only=True):
    """One model's scores as fractions, None where not measured. docs/evals.md defines each."""

    routing_accuracy: float | None
    macro_f1: float | None
    argument_accuracy: float | None
    schema_validity: float | None
    hallucinated_tool_rate: float | None
    task_success: float | None
    pass_rate: float | None
    intervals: dict[str, tuple[float, float]]
    scored: int
    provider_failures: int
    truncated: int
    faults: dict[str, int]
    latency_p50: float | None
    latency_p95: float | None
    requests: int
    usage: Usage
    cost: float | None
    judge_cost: float | None
    #: Counts by expected class, then by chosen class.
    confusion: dict[str, dict[str, int]]
    tools: dict[str, ToolScore]
    fields: dict[str, FieldScore]
    #: The pass rate by tag.
    tags: dict[str, float]


class Results(Struct, kw_only=True):
    """A whole run. `models` and `trials` are keyed by each model's name as it was given."""

    version: int
    models: dict[str, Metrics]
    coverage: dict[str, Coverage]
    notes: list[str]
    cases: dict[str, CaseRecord]
    trials: dict[str, list[Trial]]

    def __repr__(self) -> str:
        return f"<Results of {counted(len(self.cases), 'case')} on {', '.join(self.models)}>"

    @property
    def provider_failures(self) -> int:
        return sum(metrics.provider_failures for metrics in self.models.values())

    @property
    def thin_tools(self) -> dict[str, Coverage]:
        """The tools with fewer than 20 positives or 20 negatives."""
        return {
            name: counts
            for name, counts in self.coverage.items()
            if min(counts.positives, counts.negatives) < ENOUGH_CASES
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the run as JSON. An interruption leaves any earlier file whole."""
        write_file(Path(path), dumps(self))

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Results:
        with file_errors(path):
            content = Path(path).read_bytes()
        try:
            saved = loads(content)
            if isinstance(saved, dict):
                check_version(saved.get("version", VERSION), path)
            return msgspec.convert(saved, Results)
        except InputError:
            raise
        except (ValueError, msgspec.ValidationError) as error:
            raise InputError(f"{path} is not a run saved with --out ({error}).") from None


def check_version(version: object, path: object) -> None:
    if version != VERSION:
        raise InputError(
            f"{path} has format version {version}, and this toolwire reads up to {VERSION}. "
            "Upgrade toolwire."
        )


def write_file(path: Path, content: bytes) -> None:
    with file_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_symlink() or (path.exists() and not path.is_file()):
            path.write_bytes(content)  # Such as /dev/stdout, which must not be replaced.
            return
        draft = path.with_name(f"{path.name}.{os.getpid()}.tmp")
        draft.write_bytes(content)
        draft.replace(path)


@contextmanager
def file_errors(path: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
