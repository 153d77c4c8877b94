"""Reading shell text, in one pass, into the simple commands that it runs.

It knows quoting, substitutions, redirections and here-documents, and ignores control flow: a
command in any branch, loop or function counts as run. tree-sitter-bash does not fit here. It takes
quadratic time on some input, and misses a substitution on an indented line of a here-document.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

COMPUTED = "\0"  # In a word, this stands for a part that is known only when the command runs.
DEEPEST_NESTING = 30

_BLANKS = re.compile(r"(?:[ \t\r]|\\\n)*+(?:#[^\n]*)?")
_REDIRECTION = re.compile(r"\d{0,3}(<<<|<<-|<<|&>>?|>>|>\||<>|[<>]&|[<>](?!\())")
_OPERATOR = re.compile(r"\|\||\|&?|[;&\n()]")
_PLAIN = re.compile(r"""[^ \t\r\n;&|()<>'"`$\\]+""")
_PLAIN_IN_QUOTES = re.compile(r"""[^"`$\\}]+""")
_SINGLE_QUOTED = re.compile(r"'([^']*+)'")
_ESCAPING_QUOTED = re.compile(r"\$'((?:[^'\\]|\\.)*+)'", re.DOTALL)
_BACKQUOTED = re.compile(r"`((?:[^`\\]|\\.)*+)`", re.DOTALL)
_VARIABLE = re.compile(r"\$(?:[A-Za-z_]\w*|[\d@*#?$!-])")
_ARITHMETIC = re.compile(r"\$?\(\((?:[^()`$]|\$(?!\()|\([^()`$]*+\))*+\)\)")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")
_KEYWORDS = frozenset(
    {"!", "{", "}", "if", "then", "elif", "else", "fi", "while", "until", "do", "done", "esac"}
)


class Unreadable(Exception):
    """The text is not whole shell, or is past a limit."""


@dataclass
class Command:
    words: list[str] = field(default_factory=list)
    assigns: bool = False  # It sets variables, for itself or for later commands.
    inputs: list[str] = field(default_factory=list)  # Its here-documents and here-strings.
    is_piped: bool = False  # It reads what another command prints.
    is_nested: bool = False  # It is inside a substitution.
    reads: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)


class _HereDocument(NamedTuple):
    command: Command
    delimiter: str
    is_literal: bool
    strips_tabs: bool


def commands_in(text: str) -> list[Command]:
    """Raises Unreadable. The caller limits the text's length."""
    found: list[Command] = []
    _Reader(text, found, depth=0).script()
    return [each for each in found if each.words or each.assigns or each.writes]


def is_assignment(word: str) -> bool:
    return bool(_ASSIGNMENT.match(word))


class _Reader:
    def __init__(self, text: str, found: list[Command], depth: int) -> None:
        self._text = text
        self._at = 0
        self._found = found
        self._depth = depth
        self._awaited: list[_HereDocument] = []

    def script(self, *, is_substitution: bool = False) -> None:
        command, open_groups, open_cases = self._begin(), 0, 0
        while self._take(_BLANKS) and self._at < len(self._text):
            if self._arithmetic(command) or self._redirection(command):
                continue
            operator = self._take(_OPERATOR)
            if operator is None:
                word = self._word()
                if not command.words:
                    open_cases += (word == "case") - (word == "esac")
                _add(command, word)
                continue
            if operator[0] == "\n":
                self._here_documents()
            elif operator[0] == "(":
                open_groups += 1
            elif operator[0] == ")" and open_groups:
                open_groups -= 1
            elif operator[0] == ")" and is_substitution and not open_cases:
                return
            awaits_command = command.is_piped and not command.words
            command = self._begin(is_piped=awaits_command or operator[0] in ("|", "|&"))
        if is_substitution:
            raise Unreadable("a substitution is not closed")

    def _begin(self, *, is_piped: bool = False) -> Command:
        self._found.append(Command(is_piped=is_piped, is_nested=self._depth > 0))
        return self._found[-1]

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self._text, self._at)
        if found:
            self._at = found.end()
        return found

    def _skip(self, *starts: str) -> bool:
        for start in starts:
            if self._text.startswith(start, self._at):
                self._at += len(start)
                return True
        return False

    def _enclosed(self, pattern: re.Pattern[str]) -> str:
        found = self._take(pattern)
        if found is None:
            raise Unreadable("a quote is not closed")
        return found[1]

    def _arithmetic(self, command: Command) -> bool:
        is_found = self._text.startswith("((", self._at) and bool(self._take(_ARITHMETIC))
        command.assigns |= is_found
        return is_found

    def _redirection(self, command: Command) -> bool:
        found = self._take(_REDIRECTION)
        if found is None:
            return False
        self._take(_BLANKS)
        operator, start = found[1], self._at
        target = self._word()
        if operator == "<<<":
            command.inputs.append(target)
        elif operator.startswith("<<"):
            is_literal = target != self._text[start : self._at]
            self._awaited.append(_HereDocument(command, target, is_literal, operator == "<<-"))
        elif ">" not in operator:
            command.reads.append(target)
        elif target != "/dev/null" and not (operator == ">&" and target.isdigit()):
            command.writes.append(target)
        return True

    def _here_documents(self) -> None:
        for document in self._awaited:
            body = "\n".join(self._lines_of(document))
            is_literal = document.is_literal
            document.command.inputs.append(body if is_literal else self._inner(body)._quoted(""))
        self._awaited.clear()

    def _lines_of(self, document: _HereDocument) -> list[str]:
        lines: list[str] = []
        while self._at < len(self._text):
            end = self._text.find("\n", self._at)
            line = self._text[self._at : end if end >= 0 else None]
            self._at += len(line) + (end >= 0)
            line = line.lstrip("\t") if document.strips_tabs else line
            if line == document.delimiter:
                return lines
            lines.append(line)
        raise Unreadable("a here-document is not closed")

    def _word(self) -> str:
        parts = []
        while self._at < len(self._text):
            plain = self._take(_PLAIN)
            if plain:
                parts.append(plain[0])
            elif self._skip("<(", ">("):
                parts.append(self._substitution())
            elif self._text[self._at] == "'":
                parts.append(self._enclosed(_SINGLE_QUOTED))
            elif self._text.startswith("$'", self._at):
                parts.append(_unescaped(self._enclosed(_ESCAPING_QUOTED)))
            elif self._skip('"', '$"'):
                parts.append(self._quoted('"'))
            elif self._text[self._at] in "$`\\":
                parts.append(self._special(is_quoted=False))
            else:
                break
        return "".join(parts)

    def _quoted(self, end: str) -> str:
        """Text in which only expansions are special. With no `end`, it is all that is left."""
        parts: list[str] = []
        while self._at < len(self._text):
            if end and self._skip(end):
                return "".join(parts)
            plain = self._take(_PLAIN_IN_QUOTES)
            parts.append(plain[0] if plain else self._special(is_quoted=True))
        if end:
            raise Unreadable("a quote is not closed")
        return "".join(parts)

    def _special(self, *, is_quoted: bool) -> str:
        """An expansion or an escape, or else one character that stands for itself."""
        character = self._text[self._at]
        if character == "$" and (self._take(_ARITHMETIC) or self._take(_VARIABLE)):
            return COMPUTED
        if self._skip("$("):
            return self._substitution()
        if self._skip("${"):
            return self._parameter()
        if character == "`":
            self._inner(re.sub(r"\\([`$\\])", r"\1", self._enclosed(_BACKQUOTED))).script()
            return COMPUTED
        self._at += 1
        escaped = self._text[self._at : self._at + 1]
        if character != "\\" or (is_quoted and escaped not in '$`"\\\n'):
            return character
        self._at += len(escaped)
        return escaped.strip("\n")

    def _parameter(self) -> str:
        """The rest of a `${…}`. A brace that is quoted or escaped does not close it."""
        self._descend()
        while not self._skip("}"):
            if self._at == len(self._text):
                raise Unreadable("a brace is not closed")
            if self._skip('"'):
                self._quoted('"')
            elif not self._take(_PLAIN_IN_QUOTES):
                self._special(is_quoted=False)
        self._depth -= 1
        return COMPUTED

    def _substitution(self) -> str:
        self._descend()
        outer, self._awaited = self._awaited, []
        self.script(is_substitution=True)
        self._awaited = outer
        self._depth -= 1
        return COMPUTED

    def _inner(self, text: str) -> _Reader:
        inner = _Reader(text, self._found, self._depth)
        inner._descend()
        return inner

    def _descend(self) -> None:
        self._depth += 1
        if self._depth > DEEPEST_NESTING:
            raise Unreadable("it is nested too deeply")


def _add(command: Command, word: str) -> None:
    opens_body = word == "{" and command.words[:1] in (["function"], ["coproc"])
    if opens_body or (word in _KEYWORDS and command.words == ["time"]):
        command.words.clear()
    elif not command.words and is_assignment(word):
        command.assigns = True
    elif command.words or word not in _KEYWORDS:
        command.words.append(word)


def _unescaped(text: str) -> str:
    known = {"n": "\n", "t": "\t", "\\": "\\", "'": "'", '"': '"'}
    return re.sub(r"\\(.)", lambda escape: known.get(escape[1], COMPUTED), text)
