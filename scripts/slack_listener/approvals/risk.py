"""Which actions wait for a person."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from slack_listener.agent.events import Call
from slack_listener.agent.interface import Isolation
from slack_listener.approvals import effects, lists, runs
from slack_listener.approvals.runs import Run
from slack_listener.shell_syntax import Unreadable

HARMLESS_TOOLS = frozenset({"finish", "think", "invoke_skill"})
_QUERY_ARGUMENTS = frozenset({"sql", "query", "queries", "statement", "statements"})
_COMMAND_ARGUMENTS = frozenset({"command", "commands", "cmd", "script"})


class ApprovalPolicy(NamedTuple):
    level: str  # `risky`, `always` or `never`.
    unasked: frozenset[str] = frozenset()  # These further tools only read, and ask at no level.
    is_sandboxed: bool = False
    contained: frozenset[str] = frozenset()  # The tick limits these tools, so none is risky.
    never_ask: tuple[str, ...] = ()  # Both lists hold tools, and commands by their first words.
    always_ask: tuple[str, ...] = ()
    default_branches: Callable[[], Collection[str]] = tuple
    is_rest_approved: Callable[[], bool] = bool  # This can turn false while the agent works.
    # A call whose effect goes on after the turn asks at any level, unless `never_ask` has its tool.
    outlasts_turn: Callable[[Call], bool] | None = None

    @property
    def name(self) -> str:
        """The level at which a back end must stop for a judgement."""
        if not self._asks_only_as_listed:
            return self.level
        return "risky" if self.always_ask else "never"

    @property
    def _asks_only_as_listed(self) -> bool:
        return self.level == "never" or self.is_rest_approved()

    @property
    def patterns(self) -> Mapping[str, str]:
        """Something here is in every call that may ask, though most that match do not."""
        listed = lists.programs_in(self.always_ask)
        words = "|".join(map(re.escape, sorted({*effects.PROGRAMS, *listed})))
        return {
            "judged program": rf"(?<!\w)({words})(?!\w)",
            "quoted program": r"""\w["'\\]{1,2}\w""",
            "destructive text": effects.DESTRUCTIVE_TEXT.pattern,
            "destructive query": effects.DESTRUCTIVE_QUERY.pattern,
        }

    def asks(self, calls: Sequence[Call]) -> bool:
        return any(self._asks(call) for call in calls if call.tool != "finish")

    def _asks(self, call: Call) -> bool:
        is_spared = call.tool in self.never_ask
        if call.tool in self.always_ask:
            return True
        if self.outlasts_turn and self.outlasts_turn(call) and not is_spared:
            return True
        if self._asks_only_as_listed and not self.always_ask:
            return False
        try:
            found = _runs_of(call, lists.programs_in(self.always_ask))
        except Unreadable:
            return bool(self.always_ask) or not is_spared
        if any(lists.may_be_listed(run, self.always_ask) for run in found):
            return True
        is_harmless = call.tool in HARMLESS_TOOLS or call.tool in self.unasked
        if self._asks_only_as_listed or is_spared or is_harmless:
            return False
        unlisted = [run for run in found if not lists.is_surely_listed(run, self.never_ask)]
        if found and not unlisted and self.never_ask and _is_command(call):
            return False
        return self.level == "always" or self._is_risky(call, unlisted)

    def _is_risky(self, call: Call, found: Sequence[Run]) -> bool:
        if call.tool in self.contained or call.is_read_only:
            return False
        is_contained = self.is_sandboxed and call.tool == "file_editor"
        is_rated = call.risk in ("LOW", "MEDIUM")
        if call.is_destructive or call.risk == "HIGH" or not (is_rated or is_contained):
            return True
        texts = (text for _, text in _texts(call.arguments))
        if not self.is_sandboxed and any(map(effects.DESTRUCTIVE_TEXT.search, texts)):
            return True
        branches = self.default_branches() if found else ()
        return any(
            effects.acts_elsewhere(run.command, branches)
            or ((run.is_remote or not self.is_sandboxed) and effects.destroys_locally(run.command))
            for run in found
            if run.command.words
        )


def level_for(chosen: str, isolation: Isolation) -> str:
    """Commands run unattended only in a sandbox, or where the operator said so knowingly."""
    if isolation is Isolation.MISSING:
        return "always"
    return chosen or ("risky" if isolation is Isolation.SANDBOX else "always")


def _is_command(call: Call) -> bool:
    return call.tool == "terminal" and not call.arguments.get("is_input")


def _runs_of(call: Call, listed: Collection[str]) -> list[Run]:
    if _is_command(call):
        return runs.runs_in(str(call.arguments.get("command", "")), listed)
    if call.tool == "file_editor" or call.is_read_only:
        return []
    # This is input for a running program, or for an MCP server. Either may be on another machine.
    texts = [
        (name, text)
        for name, text in _texts(call.arguments)
        if name in _QUERY_ARGUMENTS | _COMMAND_ARGUMENTS
    ]
    if sum(len(text) for _, text in texts) > runs.LONGEST_CHARACTERS:
        raise Unreadable("it is too long")
    commands = " ".join(text for name, text in texts if name in _COMMAND_ARGUMENTS)
    queries = runs.queries_in([text for _, text in texts])
    return [queries, *runs.guesses_in(commands, is_remote=True)]


def _texts(arguments: object) -> Iterator[tuple[str, str]]:
    """Every string in the arguments, at any depth, with the name of the argument that holds it."""
    waiting = [("", arguments)]
    while waiting:
        name, value = waiting.pop()
        if isinstance(value, str):
            yield name, value
        elif isinstance(value, dict):
            waiting += [(str(key).lower(), each) for key, each in reversed(value.items())]
        elif isinstance(value, list):
            waiting += [(name, each) for each in reversed(value)]
