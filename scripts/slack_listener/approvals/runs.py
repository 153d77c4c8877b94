"""All that a command line runs, through wrappers, inner shells and other machines."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from slack_listener.approvals import effects
from slack_listener.shell_syntax import COMPUTED, Command, Unreadable, commands_in, is_assignment

LONGEST_CHARACTERS = 100_000
WORK_CHARACTERS = 5 * LONGEST_CHARACTERS  # Text counts again for each wrapper or shell around it.
DEEPEST_WRAPPING = 20
GUESSED_WORDS = 24

SHELLS = effects.names("sh bash zsh dash ash ksh fish su source .")
_WRAPPERS = effects.names(
    "env sudo doas xargs parallel timeout time nice ionice nohup setsid stdbuf command builtin exec"
    " coproc flock chroot strace busybox watch npx bunx uvx xvfb-run sshpass dotenv"
)
# These run a command that follows one of the words.
_LAUNCHERS = effects.names("uv poetry pipenv pdm hatch pipx conda bundle npm pnpm yarn aws-vault")
_LAUNCH_WORDS = effects.names("run exec dlx")
_REMOTE_LAUNCHERS = effects.names("docker podman docker-compose kubectl oc heroku")
_TEXT_PROGRAMS = effects.names("grep egrep fgrep rg ag echo printf sed awk cat ls wc head tail")
_STARTS_PROCESS = re.compile(
    r"subprocess|child_process|\b(system|popen|exec\w{0,8}|spawn\w{0,8})\("
)
_SENDS_QUERY = re.compile(r"\.(execute\w{0,8}|query)\(")
_INTERPRETER = re.compile(r"(python|node|ruby|perl|php|deno|bun)[\d.]*")


class Run(NamedTuple):
    command: Command
    is_remote: bool = False  # It runs on another machine, or in a container.
    is_guess: bool = False  # These are words that were found in text which may be run.


def runs_in(text: str, *, is_remote: bool = False) -> list[Run]:
    """Raises Unreadable. The time taken is linear in the text's length."""
    if len(text) > LONGEST_CHARACTERS:
        raise Unreadable("it is too long")
    return list(_Walk(text).script(text, is_remote, depth=0))


def guesses_in(text: str, *, is_remote: bool) -> Iterator[Run]:
    """For text that is not known to be shell: a command might begin at any word."""
    for line in re.split(r"[;&|\n]|\\n", text.replace("\\\n", " ").lower()):
        words = re.findall(r"""[^\s'"`,=(){}\[\]\\]+""", line.replace("$", " " + COMPUTED))
        for start, word in enumerate(words):
            following = words[start + 1 : start + GUESSED_WORDS]
            yield Run(Command([word.lstrip(COMPUTED), *following]), is_remote, is_guess=True)


class _Walk:
    def __init__(self, whole: str) -> None:
        self._whole = whole
        self._work_left = WORK_CHARACTERS
        self._written: set[str] = set()
        self._judged: set[tuple[str, str, bool]] = set()

    def script(self, text: str, is_remote: bool, depth: int) -> Iterator[Run]:
        self._spend(len(text), depth)
        commands = commands_in(text)
        for each in commands:
            copies = each.words[1:] if each.words[:1] == ["tee"] else []
            self._written.update(map(effects.base_name, [*each.writes, *copies]))
        for each in commands:
            yield from self._command(each, is_remote, depth)

    def _spend(self, characters: int, depth: int) -> None:
        self._work_left -= characters
        if self._work_left < 0 or depth > DEEPEST_WRAPPING:
            raise Unreadable("it is nested too deeply")

    def _command(self, command: Command, is_remote: bool, depth: int) -> Iterator[Run]:
        self._spend(sum(map(len, [*command.words, *command.inputs, *command.reads])), depth)
        yield Run(command, is_remote)
        if not command.words:
            return
        program, arguments = effects.base_name(command.words[0]), command.words[1:]
        if COMPUTED in program or program in self._written:
            yield from self._guess(self._whole, is_remote)
        if program in SHELLS:
            yield from self._shell(command, is_remote, depth + 1)
        elif program in ("eval", "trap"):
            yield from self.script(" ".join(arguments), is_remote, depth + 1)
        elif program == "ssh":
            remote = " ".join(_after_host(arguments)) or "sh"
            yield from self._command(replace(command, words=["sh", "-c", remote]), True, depth + 1)
        elif effects.is_database_client(command.words) and self._is_fed(command):
            yield from self._queries(self._whole, program, is_remote)
        elif _INTERPRETER.fullmatch(program) and arguments[:1] != ["-m"]:
            yield from self._code(command, is_remote)
        else:
            is_remote = is_remote or program in _REMOTE_LAUNCHERS
            for words in _wrapped(program, arguments):
                is_line = " " in words[0] and program in ("env", "watch", "parallel", "flock")
                inner = ["sh", "-c", " ".join(words)] if is_line else words
                yield from self._command(replace(command, words=inner), is_remote, depth + 1)

    def _shell(self, command: Command, is_remote: bool, depth: int) -> Iterator[Run]:
        arguments = command.words[1:]
        flags = (
            at for at, each in enumerate(arguments) if re.fullmatch(r"-[a-z]{0,9}c[a-z]?", each)
        )
        after_flag = arguments[next(flags, len(arguments)) + 1 :]
        lines = effects.operands(after_flag)[:1]
        for text in lines or command.inputs:
            yield from self.script(text, is_remote, depth)
        if self._is_fed(command) or (lines and command.inputs):
            yield from self._guess(self._whole, is_remote)

    def _code(self, command: Command, is_remote: bool) -> Iterator[Run]:
        """A program in another language is judged only if it starts processes or sends queries."""
        own = " ".join([*command.words[1:], *command.inputs])
        code = self._whole if self._is_fed(command) else own
        if not self._is_new(code, "code", is_remote):
            return
        if _STARTS_PROCESS.search(code):
            yield from self._guess(code, is_remote)
        if _SENDS_QUERY.search(code):
            yield from self._queries(code, "sqlite3" if "sqlite" in code else "psql", is_remote)

    def _is_fed(self, command: Command) -> bool:
        """Whether any of the whole text might reach it: by a pipe, a variable or a new file."""
        given = [*command.words[1:], *command.reads]
        return (
            command.is_piped
            or any(COMPUTED in each for each in [*given, *command.inputs])
            or any(effects.base_name(each) in self._written for each in given)
        )

    def _guess(self, text: str, is_remote: bool) -> Iterator[Run]:
        if self._is_new(text, "commands", is_remote):
            for run in guesses_in(text, is_remote=is_remote):
                yield run
                program = effects.base_name(run.command.words[0])
                if program in effects.DATABASE_CLIENTS:
                    yield from self._queries(text, program, is_remote)

    def _queries(self, text: str, client: str, is_remote: bool) -> Iterator[Run]:
        client = "sqlite3" if client in effects.FILE_DATABASE_CLIENTS else "psql"
        if self._is_new(text, client, is_remote):
            yield Run(Command([client], inputs=[text]), is_remote, is_guess=True)

    def _is_new(self, text: str, judged_as: str, is_remote: bool) -> bool:
        """Many commands may be fed the whole text, and it is judged only once."""
        is_new = (text, judged_as, is_remote) not in self._judged
        self._judged.add((text, judged_as, is_remote))
        return is_new


def _wrapped(program: str, arguments: list[str]) -> Iterator[list[str]]:
    """The commands that this one starts, each with at least one word."""
    if program == "find":
        inner: list[str] | None = None
        for word in [*arguments, ";"]:
            if inner is None:
                inner = [] if word in ("-exec", "-execdir", "-ok", "-okdir") else None
            elif word in (";", "+"):
                yield inner or ["true"]
                inner = None
            else:
                inner.append(word.replace("{}", COMPUTED))
        return
    if program in _LAUNCHERS | _REMOTE_LAUNCHERS:
        launches = (at for at, each in enumerate(arguments) if each in _LAUNCH_WORDS)
        arguments = arguments[next(launches, len(arguments)) + 1 :]
    elif program == "git" and "foreach" in effects.operands(arguments)[:2]:
        arguments = ["sh", "-c", " ".join(arguments[arguments.index("foreach") + 1 :])]
    elif not (program in _WRAPPERS or _INTERPRETER.fullmatch(program)):
        return
    if program == "command" and arguments[:1] in (["-v"], ["-V"]):
        return
    if program in _REMOTE_LAUNCHERS:  # Its options, and the container's name, come in any order.
        starts = (at for at, each in enumerate(arguments) if _is_program(effects.base_name(each)))
        arguments = arguments[next(starts, len(arguments)) :]
    has_operand = program in ("timeout", "flock", "chroot", "aws-vault")
    words = _from_program(arguments, skipped_operands=int(has_operand))
    if words:
        yield [*words, COMPUTED] if program in ("xargs", "parallel") else words


def _from_program(arguments: list[str], skipped_operands: int) -> list[str]:
    """Skip a wrapper's own words. One after an option is its value, unless it names a program."""
    may_be_value = False
    for at, word in enumerate(arguments):
        if word.startswith("-") or is_assignment(word):
            may_be_value = word.startswith("-") and word != "--" and "=" not in word
        elif skipped_operands and not may_be_value:
            skipped_operands -= 1
        elif not may_be_value or _is_program(effects.base_name(word.split(" ")[0])):
            return arguments[at:]
        else:
            may_be_value = False
    return []


def _is_program(name: str) -> bool:
    known = (effects.PROGRAMS, SHELLS, _WRAPPERS, _LAUNCHERS, _TEXT_PROGRAMS)
    return any(name in each for each in known) or bool(_INTERPRETER.fullmatch(name))


def _after_host(arguments: Sequence[str]) -> Sequence[str]:
    at = 0
    while at < len(arguments) and arguments[at].startswith("-"):
        at += 2 if re.fullmatch(r"-\w{0,9}[BbcDEeFIiJLlmOopRSWw]", arguments[at]) else 1
    return arguments[at + 1 :]
