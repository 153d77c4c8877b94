"""All that a command line runs, through wrappers, inner shells and other machines."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

from slack_listener.approvals import effects, wrappers
from slack_listener.shell_syntax import COMPUTED, Command, Unreadable, commands_in

LONGEST_CHARACTERS = 100_000
WORK_CHARACTERS = 5 * LONGEST_CHARACTERS  # Text counts again for each wrapper or shell around it.
DEEPEST_WRAPPING = 20
GUESSED_WORDS = 24

_STARTS_PROCESS = re.compile(
    r"subprocess|child_process|\b(system|popen|exec\w{0,8}|spawn\w{0,8})\("
)
_SENDS_QUERY = re.compile(r"\.(execute\w{0,8}|query)\(")


class Run(NamedTuple):
    command: Command
    is_remote: bool = False  # It runs on another machine, or in a container.
    is_guess: bool = False  # These are words that were found in text which may be run.
    wrapping: tuple[str, ...] = ()  # The words before its own on the line, such as `uv run`.


def runs_in(text: str, listed: Collection[str] = ()) -> list[Run]:
    """`listed` names further programs to look for in wrappers.

    Raises Unreadable. The time taken is linear in the text's length.
    """
    if len(text) > LONGEST_CHARACTERS:
        raise Unreadable("it is too long")
    return list(_Walk(text, listed).script(text, is_remote=False, depth=0))


def queries_in(texts: list[str], *, is_remote: bool = False, on_file: bool = False) -> Run:
    """Text that may reach a database, through a client that is not known."""
    client = effects.ANY_FILE_CLIENT if on_file else effects.ANY_CLIENT
    return Run(Command([client], inputs=texts), is_remote, is_guess=True)


def guesses_in(text: str, *, is_remote: bool) -> Iterator[Run]:
    """For text that is not known to be shell: a command might begin at any word."""
    for line in re.split(r"[;&|\n]|\\n", text.replace("\\\n", " ").lower()):
        words = re.findall(r"""[^\s'"`,=(){}\[\]\\]+""", line.replace("$", " " + COMPUTED))
        for start, word in enumerate(words):
            following = words[start + 1 : start + GUESSED_WORDS]
            yield Run(Command([word.lstrip(COMPUTED), *following]), is_remote, is_guess=True)


class _Walk:
    def __init__(self, whole: str, listed: Collection[str]) -> None:
        self._listed = listed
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
            yield from self._run(Run(each, is_remote), depth)

    def _spend(self, characters: int, depth: int) -> None:
        self._work_left -= characters
        if self._work_left < 0 or depth > DEEPEST_WRAPPING:
            raise Unreadable("it is nested too deeply")

    def _run(self, run: Run, depth: int) -> Iterator[Run]:
        command, is_remote = run.command, run.is_remote
        texts = [*command.words, *command.inputs, *command.reads]
        self._spend(len(texts) + sum(map(len, texts)), depth)
        yield run
        if not command.words:
            return
        program, arguments = effects.base_name(command.words[0]), command.words[1:]
        if COMPUTED in program or program in self._written:
            yield from self._guess(self._whole, is_remote)
        if program in wrappers.SHELLS:
            yield from self._shell(command, is_remote, depth + 1)
        elif program in ("eval", "trap"):
            yield from self.script(" ".join(arguments), is_remote, depth + 1)
        elif program == "ssh":
            remote = replace(command, words=["sh", "-c", wrappers.ssh_line(arguments) or "sh"])
            yield from self._run(Run(remote, is_remote=True), depth + 1)
        elif effects.is_database_client(command.words) and self._is_fed(command):
            yield from self._queries(self._whole, program, is_remote)
        elif wrappers.runs_code(command.words):
            yield from self._code(command, is_remote)
        else:
            for words in wrappers.started_by(command.words, self._listed):
                yield from self._run(_inner(run, words), depth + 1)

    def _shell(self, command: Command, is_remote: bool, depth: int) -> Iterator[Run]:
        line = wrappers.shell_line(command.words[1:])
        for text in command.inputs if line is None else [line]:
            yield from self.script(text, is_remote, depth)
        if self._is_fed(command) or (line is not None and command.inputs):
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
        on_file = client in effects.FILE_DATABASE_CLIENTS
        if self._is_new(text, "queries on a file" if on_file else "queries", is_remote):
            yield queries_in([text], is_remote=is_remote, on_file=on_file)

    def _is_new(self, text: str, judged_as: str, is_remote: bool) -> bool:
        """Many commands may be fed the whole text, and it is judged only once."""
        is_new = (text, judged_as, is_remote) not in self._judged
        self._judged.add((text, judged_as, is_remote))
        return is_new


def _inner(outer: Run, words: list[str]) -> Run:
    """A command that `outer` starts. It shares that one's input and redirections."""
    typed = outer.command.words
    is_as_typed = typed[-len(words) :] == words
    return Run(
        replace(outer.command, words=words),
        outer.is_remote or effects.base_name(typed[0]) in wrappers.REMOTE_LAUNCHERS,
        wrapping=(*outer.wrapping, *typed[: -len(words)]) if is_as_typed else (),
    )
