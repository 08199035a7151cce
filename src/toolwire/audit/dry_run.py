"""One request through the code that builds the real one, noting each refusal and going on."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from toolwire.audit.cases import OPENING, Case, Entry
from toolwire.audit.catalogue import FORMAT, STANDARD, finding, from_note, profile_basis
from toolwire.audit.report import Finding, Place
from toolwire.core.errors import InputError, NotPortable
from toolwire.core.json import dumps
from toolwire.core.notes import Note
from toolwire.core.requests import OutputFormat, Request
from toolwire.core.tools import Builtin, Declaration
from toolwire.dialects.codec import codec
from toolwire.porting.builtin_choice import to_withhold
from toolwire.porting.calls import Key, key_of
from toolwire.porting.places import as_given, relocated, relocated_path
from toolwire.porting.plan import Plan
from toolwire.profiles.profile import Profile
from toolwire.schema.validation import validator


class Pair(Struct, frozen=True):
    """A function as it was declared and as it is sent."""

    entry: Entry
    declared: Declaration
    sent: Declaration


class DryRun:
    """Gathers, over any number of requests, what one target changes and what it cannot take."""

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.findings: list[Finding] = []
        #: What keeps the requests from being sent.
        self.features: list[str] = []

    def plan(self, case: Case) -> tuple[Plan, list[Pair], list[Finding]]:
        """A plan for as much of `case` as can be sent, and its changes that name no function."""
        profile, output = self.profile, case.request.output
        entries = self._usable(case)
        while True:
            tools = [*(entry.tool for entry in entries), *case.blanks]
            withheld = to_withhold(case.request, tools, profile)
            try:
                plan = Plan(profile, tools, output, withheld=withheld)
                break
            except (NotPortable, InputError) as error:
                profile, entries, output = self._around(error, case, profile, entries, output)
        declared: dict[Key, tuple[Entry, Declaration]] = {}
        for entry in entries:
            if isinstance(entry.tool, Declaration):
                declared.setdefault(key_of(entry.tool), (entry, entry.tool))
        sent = [tool for tool in plan.tools if isinstance(tool, Declaration)]
        pairs = [Pair(*each, tool) for each, tool in zip(declared.values(), sent, strict=False)]
        found = [from_note(n, case.place, self.profile, None) for n in plan.notes if not n.tool]
        return plan, pairs, [_placed(each, case, entries) for each in found]

    def fit(self, plan: Plan, case: Case) -> tuple[Request | None, list[Finding]]:
        """The request as it is sent, if it can be, and each change to it."""
        request = case.request
        stateless = {
            k: v for k, v in (request.extra or {}).items() if k not in request.server_state
        }
        # Each attempt leaves out one more thing that may have been refused.
        for lighter in (
            request,
            request := replace(request, server_state=(), extra=stateless),
            request := replace(request, messages=OPENING.messages),
            replace(request, choice=None, extra=None),
        ):
            try:
                fitted = plan.fit(lighter)
            except (NotPortable, InputError) as error:
                self._refused(error, case, case.entries)
                continue
            return fitted.request, self._changes(list(fitted.notes), case)
        return None, []

    def _changes(self, notes: list[Note], case: Case) -> list[Finding]:
        request = case.request
        if notes and case.payload and request.dialect:
            notes = relocated(notes, case.payload, request.messages, codec(request.dialect))
        found = [from_note(note, case.place, self.profile, None) for note in notes]
        # With tools alone there is no setting of the user's to lose.
        return found if case.payload else [replace(each, severity="info") for each in found]

    def _usable(self, case: Case) -> list[Entry]:
        """Its tools, less those that clash with an earlier one, or that fail even alone."""
        first: dict[Key, Declaration] = {}
        usable, builtins_fit = [], self._builtins_fit(case)
        for entry in case.entries:
            tool = entry.tool
            if isinstance(tool, Declaration) and first.setdefault(key_of(tool), tool) != tool:
                message = f"Two different tools are named {tool.name!r}."
                self._block("duplicate-name", message, entry.place, tool.name)
                continue
            known_to_fit = builtins_fit and type(tool) is Builtin
            if known_to_fit or not self._fails_alone(entry, case, quickly=True):
                usable.append(entry)
        return usable

    def _builtins_fit(self, case: Case) -> bool:
        """Together they may, since one can stand for another and the choice can rule some out."""
        tools = [entry.tool for entry in case.entries]
        withheld = to_withhold(case.request, tools, self.profile)
        sent = [t for n, t in enumerate(tools) if type(t) is Builtin and n not in withheld]
        try:
            if sent:
                Plan(replace(self.profile, reasoning_with_tools=True), sent)
        except NotPortable, InputError:
            return False
        return True

    def _fails_alone(self, entry: Entry, case: Case, *, quickly: bool = False) -> bool:
        """`quickly` skips what a plan for all the tools will show anyway."""
        tool = entry.tool
        try:
            if isinstance(tool, Builtin) or not quickly:
                Plan(replace(self.profile, reasoning_with_tools=True), [tool])
            elif b'"pattern' in dumps(tool.schema):
                validator(tool.schema)  # Nothing else compiles the regular expressions.
        except NotPortable as error:
            self._refused(error, replace(case, place=entry.place), [entry])
        except InputError as error:
            name = getattr(tool, "name", None)
            message = str(error).removeprefix(f"Tool {name!r}: ")
            self._block("invalid-declaration", message, entry.place, name)
        else:
            return False
        return True

    def _around(
        self,
        error: NotPortable | InputError,
        case: Case,
        profile: Profile,
        entries: list[Entry],
        output: OutputFormat | None,
    ) -> tuple[Profile, list[Entry], OutputFormat | None]:
        """Record `error`, and give what to plan with so that it does not come again."""
        if isinstance(error, InputError):
            valid = [entry for entry in entries if not self._fails_alone(entry, case)]
            if len(valid) < len(entries):
                return profile, valid, output
        self._refused(error, case, entries)
        feature = getattr(error, "feature", "")
        if feature == "too-many-tools":
            return replace(profile, max_tools=None), entries, output
        if feature == "tools-with-reasoning":
            return replace(profile, reasoning_with_tools=True), entries, output
        functions = [entry for entry in entries if isinstance(entry.tool, Declaration)]
        if feature and len(functions) < len(entries):
            return profile, functions, output
        if output is None:
            raise error
        return profile, entries, None

    def _refused(self, error: NotPortable | InputError, case: Case, tools: Sequence[Entry]) -> None:
        if isinstance(error, InputError):
            self._block("invalid-request", str(error), case.place)
            return
        feature = error.feature
        message = str(error).removeprefix("/tools/0: ").removeprefix("/tools/0/")
        code = feature if feature in ("too-many-tools", "server-state") else "no-equivalent"
        rule = {
            "too-many-tools": "max_tools",
            "tools-with-reasoning": "reasoning_with_tools",
            "builtin-with-functions": "mixed_tools",
        }.get(feature, "")
        basis = profile_basis(self.profile, rule) or FORMAT
        # Our errors end with their fix.
        cause, _, fix = message.rpartition(". ")
        if not cause or code != "no-equivalent":
            cause, fix = cause or fix.rstrip("."), ""
        path = "/tools" if rule else ""
        if str(error)[0] == "/":
            path = str(error).partition(" ")[0].rstrip(":")
        found = finding(code, "error", f"{cause}.", case.place, basis, path=path, fix=fix)
        self.findings.append(_placed(found, case, tools))
        self.features.append(feature)

    def _block(self, code: str, message: str, place: Place, tool: str | None = None) -> None:
        self.findings.append(finding(code, "error", message, place, STANDARD, tool=tool))
        self.features.append(code)


def _placed(found: Finding, case: Case, planned: Sequence[Entry]) -> Finding:
    """`found`, with a path into its source in place of one that counts the `planned` tools."""
    path, request = found.path, case.request
    index, slash, rest = path.removeprefix("/tools/").partition("/")
    if index.isdigit() and int(index) < len(planned):
        entry = planned[int(index)]
        if not case.payload:
            path = entry.path + as_given(entry.given, slash + rest)
            return replace(found, path=path, file=entry.place.file, line=entry.place.line)
        path = f"/tools/{case.entries.index(entry)}{slash}{rest}"
    if case.payload and request.dialect:
        path = relocated_path(path, case.payload, request.messages, codec(request.dialect))
    return replace(found, path=path)
