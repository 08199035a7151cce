"""Finding secrets in text, in JSON values and in schemas."""

import re
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from typing import Any

from toolwire.core.errors import InputError
from toolwire.core.json import dumps, loads, valid_text

MARK = "[REDACTED]"

_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
# Each has lower-case hints, one of which a match holds. Looking for those first is far quicker.
_SHAPES = [
    (hints.split(), re.compile(pattern, re.ASCII | re.DOTALL))
    for hints, pattern in {
        "-----begin": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY.*?(?:-----END [A-Z ]{0,40}-----|\Z)",
        "sk- xai- pplx- glpat-": _START + r"(?:sk|xai|pplx|glpat)-[\w-]{12,}",
        "k_live_ k_test_ whsec_": _START + r"(?:[sr]k_(?:live|test)|whsec)_\w{8,}",
        "ghp_ gho_ ghu_ ghs_ ghr_ _pat_": _START + r"(?:gh[pousr]|github_pat)_\w{20,}",
        "gsk_ hf_ npm_ shpat_": _START + r"(?:gsk|hf|npm|shpat)_[A-Za-z0-9]{20,}",
        "xox xapp-": _START + r"(?:xox[a-z]|xapp)-[\w-]{10,}",
        "akia asia": _START + r"A[KS]IA[A-Z0-9]{16}",
        "aiza ya29. pypi-age": _START + r"(?:AIza|ya29\.|pypi-AgE)[\w-]{20,}",
        "sg.": r"SG\.[\w-]{16,32}\.[\w-]{16,}",
        "eyj": r"(?:(?<![\w-])|(?<=\\[nrt]))eyJ[\w-]{8,}+\.[\w-]{2,}+\.[\w.-]*[\w-]",
        "bearer": r"(?<=[Bb]earer )(?=[A-Za-z]*+[\d_.~+/-]\w|\w{20})[\w.~+/-]{7,}[\w/+-]=*",
        "hooks.slack": r"(?<=hooks\.slack\.com/services/)[\w/]+",
    }.items()
]
_URL_PASSWORD = re.compile(r"""(://[^\s/:@"']*+:)([^\s/"']+)(?=@)""")

_NAMES = (
    r"pass(?:word|wd|phrase)s?|pwd|secrets?|credentials?|authorization|cookies?|cv[vc]"
    r"|(?:api|access|secret|private|signing|encryption|account)[ _-]?keys?"
    r"|(?<!page)(?<!page[_-])(?<!next)(?<!next[_-])token|密码|密钥|パスワード"
)
_NAME_HINTS = "pass pwd secret credential authoriz cookie cvv cvc key token 密 パス"
_SECRET_NAME = re.compile(rf"(?:{_NAMES})(?:[_-]?(?:hash|value|confirm\w*|\d))?$", re.IGNORECASE)
_LABELLED = r"""(?ix) (?P<label> (?:%s) (?:
        \\?["']? [ \t]*+ (?:[:=：]+>?|是|は) \s*+ (?:(?:bearer|basic|token)[ ])?
        | [ ](?:is|was):?[ ]
        | [ ](?=["'`]|[^\s\d]{0,40}\d) (?=\S{6})
    ) (?P<quote> \\?["'`] )? )
    (?P<value> (?(quote)
        (?:(?!(?P=quote))(?:\\.|[^\n]))++
        | [^\s"'\u3000-\u303f\uff01-\uff0f]+ (?<![.,;:)\]}])
    ))"""
# Prose about a secret, such as "the password is wrong".
_PROSE = re.compile(
    r"(?i)an?|the|your|my|not?|now|too|in|on|to|for|that|still|none|null|true|false|str|string"
    r"|(?:in)?(?:valid|correct)|wrong|missing|empty|weak|optional|set"
    r"|(?:requir|expir|need|us|chang|revok|reject|accept|stor|updat)ed"
)
_DATA_KEYWORDS = {"default", "const", "enum", "examples", "example"}
_STRUCTURE_KEYWORDS = {"type", "format", "required", "$ref", "$schema"}
_SHORTEST_ECHO = 4
#: Anything deeper counts as secret, since a parser accepts more levels than Python can walk.
MAX_DEPTH = 200


class Rules:
    """What counts as secret. `Log` describes the arguments."""

    def __init__(
        self,
        secrets: bool,
        fields: Iterable[str],
        patterns: Iterable[str | re.Pattern[str]],
        function: Callable[[str], str] | None,
    ) -> None:
        self.secrets, self.function = secrets, function
        try:
            self.patterns = [re.compile(pattern) for pattern in patterns]
            words = [re.findall(r"[A-Z]?[^\W_A-Z]+|[A-Z]+(?![a-z])", name) for name in fields]
        except (re.error, TypeError) as error:
            raise InputError(
                f"Fields to redact are names, and patterns are regular expressions: {error}."
            ) from None
        if not all(words):
            raise InputError("A field to redact needs a name with a letter or a digit in it.")
        names = [r"[\W_]?".join(each) for each in words]
        own = re.compile(rf"[\W_]*(?:{'|'.join(names) or '(?!)'})[\W_]*", re.IGNORECASE)
        self.is_secret = lru_cache(4096)(
            lambda name: bool(own.fullmatch(name) or (secrets and _SECRET_NAME.search(name)))
        )
        self.hints = [each[0].lower() for each in words] + _NAME_HINTS.split() * secrets
        labels = [rf"(?<![a-z0-9]){name}" for name in names] + [_NAMES] * secrets
        self.labelled = re.compile(_LABELLED % "|".join(labels))
        # JSON's escapes could hide any hint.
        shapes = [hint for hints, _ in _SHAPES for hint in hints]
        self._every_hint = [*self.hints, *shapes, "://", r"\u", r"\/"]

    def may_apply(self, text: str) -> bool:
        own = self.patterns or self.function
        return bool(own) or any(map(text.lower().__contains__, self._every_hint))


class Redactor:
    """Applies `rules` to the pieces of one run.

    `found` gathers the values that only a name gave away. A second redactor that is given them as
    `echoes` removes them wherever else they stand.
    """

    def __init__(self, rules: Rules, echoes: Collection[str] = ()) -> None:
        self._rules, self._echoes = rules, _Echoes(echoes) if echoes else None
        self._done: dict[str, str] = {}
        self.found: set[str] = set()

    def text(self, text: str) -> str:
        """Text that is JSON stays JSON."""
        if (clean := self._done.get(text)) is None:
            clean = text
            if self._echoes or self._rules.may_apply(text):
                clean = self._json(text) or self._prose(valid_text(text))
            self._done[text] = clean
        return clean

    def value(self, value: Any, name: str = "", depth: int = 0) -> Any:
        """A JSON value, which stands under the key `name`."""
        if value is None or isinstance(value, bool) or value == "":
            return value
        if (name and self._rules.is_secret(name)) or depth > MAX_DEPTH:
            self._remember(value)
            return MARK
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            # Headers and form fields often come as {"name": ..., "value": ...}.
            label = "value" in value and (value.get("name") or value.get("key"))
            names: dict[str, str] = {"value": label} if isinstance(label, str) else {}
            return {
                self.text(k): self.value(v, names.get(k) or k, depth + 1) for k, v in value.items()
            }
        if isinstance(value, list | tuple):
            return [self.value(item, "", depth + 1) for item in value]
        if self._echoes or self._rules.patterns or self._rules.function:
            return value if (clean := self._prose(str(value))) == str(value) else clean
        return value

    def schema(self, node: Any, name: str = "") -> Any:
        """A property that is named like a secret stays, without its default or examples."""
        if isinstance(node, list):
            return [self.schema(item, name) for item in node]
        if not isinstance(node, dict):
            return self.text(node) if isinstance(node, str) else node
        clean = {}
        for key, item in node.items():
            if key in ("properties", "$defs", "definitions") and isinstance(item, dict):
                clean[key] = {field: self.schema(inner, field) for field, inner in item.items()}
            elif key not in _DATA_KEYWORDS:
                clean[key] = item if key in _STRUCTURE_KEYWORDS else self.schema(item, name)
            elif item is None or not self._rules.is_secret(name):
                clean[key] = self.value(item)
        return clean

    def identifier(self, text: str) -> str:
        """Only what is shaped like a key is taken from an id or a name, so that it stays usable."""
        text = valid_text(text)
        return _without_shapes(text, text.lower()) if self._rules.secrets else text

    def _json(self, text: str) -> str | None:
        if not text.lstrip().startswith(("{", "[", '"')):
            return None
        try:
            value = loads(text)
        except ValueError:
            return None
        clean = self.value(value)
        # A repeated key hides its earlier values from `value`.
        return self.identifier(text) if clean == value else dumps(clean).decode()

    def _prose(self, text: str) -> str:
        rules, lowered = self._rules, text.lower()
        if rules.secrets and len(text) > 8:
            text = _without_shapes(text, lowered)
            if "://" in text:
                text = _URL_PASSWORD.sub(self._url, text)
        for pattern in rules.patterns:
            text = pattern.sub(lambda match: match[0] and MARK, text)
        if self._echoes:
            text = self._echoes.removed(text)
        if any(map(lowered.__contains__, rules.hints)):
            text = rules.labelled.sub(self._labelled, text)
        if rules.function and not isinstance(text := rules.function(text), str):
            raise TypeError("A redacting function must return text.")
        return text

    def _url(self, match: re.Match[str]) -> str:
        self._remember(match[2])
        return match[1] + MARK

    def _labelled(self, match: re.Match[str]) -> str:
        value = match["value"]
        if value.startswith(MARK[:-1]) or (not match["quote"] and _PROSE.fullmatch(value)):
            return match[0]
        if match["quote"] or not value.isalpha():
            self._remember(value)
        return match["label"] + MARK

    def _remember(self, value: Any) -> None:
        waiting = [value]
        for one in waiting:  # It grows as it is read.
            if isinstance(one, dict | list):
                waiting += one.values() if isinstance(one, dict) else one
            elif not isinstance(one, bool | None) and _is_echoed(text := str(one)):
                self.found |= {text, text.removeprefix("Bearer "), dumps(text).decode()[1:-1]}


def _is_echoed(text: str) -> bool:
    return len(text) >= _SHORTEST_ECHO and text != MARK


class _Echoes:
    """Finds any of some exact texts, in a time that does not grow with their number."""

    def __init__(self, texts: Collection[str]) -> None:
        self._texts = {MARK, *texts}  # So that nothing is found inside a mark.
        self._lengths: dict[str, set[int]] = {}
        for text in self._texts:
            self._lengths.setdefault(text[:_SHORTEST_ECHO], set()).add(len(text))

    def removed(self, text: str) -> str:
        if len(self._texts) < 64 and not any(map(text.__contains__, self._texts)):
            return text
        pieces, end = [], 0
        for at in range(len(text)):
            if lengths := self._lengths.get(text[at : at + _SHORTEST_ECHO]):
                fits = [at + n for n in lengths if text[at : at + n] in self._texts]
                if fits and at >= end:
                    pieces.append(text[end:at])
                end = max([end, *fits])
        return MARK.join([*pieces, text[end:]])


def _without_shapes(text: str, lowered: str) -> str:
    for hints, shape in _SHAPES:
        for hint in hints:
            if hint in lowered:
                text = shape.sub(MARK, text)
                break
    return text
