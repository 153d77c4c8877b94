"""Serving a turn's calls of the tick-side tools."""

from collections.abc import Callable
from concurrent.futures import Future

from slack_listener import background, logs
from slack_listener.agent.events import Call, Query
from slack_listener.agent.interface import Backend
from slack_listener.redaction import Mask
from slack_listener.settings import Settings
from slack_listener.slack.workspace import Workspace
from slack_listener.threads.leased import LeasedThread
from slack_listener.tools.table import TOOLS
from slack_listener.tools.tool import Caller


class Toolbox:
    def __init__(
        self,
        leased: LeasedThread,
        slack: Workspace,
        backend: Backend,
        settings: Settings,
        mask: Mask,
    ) -> None:
        me = slack.directory.me
        self._offered = {
            name: tool for name, tool in TOOLS.items() if tool.is_offered(settings, me)
        }
        self._leased = leased
        self._slack = slack
        self._backend = backend
        self._settings = settings
        self._mask = mask
        self._session_end: Future[None] = Future()
        self.specs = [tool.spec for tool in self._offered.values()]
        self.read_only = frozenset(spec.name for spec in self.specs if spec.is_read_only)
        self.contained = frozenset(
            name for name, tool in self._offered.items() if tool.is_contained
        )

    def title(self, call: Call) -> str:
        tool = self._offered.get(call.tool)
        return tool.title(call.arguments) if tool else ""

    def serve(self, query: Query, reply: Callable[[str], None]) -> None:
        """The agent is waiting, so it gets a reply whatever goes wrong."""
        tool, caller = self._offered.get(query.tool), self._caller()
        if tool is None:
            reply("This tool is switched off.")
            return

        def apologize(error: Exception) -> None:
            logs.defect("tool_crashed", error, thread=caller.thread, tool=query.tool)
            reply("The tool failed with an internal error.")

        background.start(
            "tool", lambda: reply(tool.serve(caller, query.arguments)), on_failure=apologize
        )

    def end_calls(self) -> None:
        """The session is over. Any process that a call began has gone when this returns."""
        ended, self._session_end = self._session_end, Future()
        ended.set_result(None)

    def _caller(self) -> Caller:
        leased = self._leased
        assert leased.thread.conversation
        return Caller(
            leased.key, leased.in_turn(), self._settings, self._slack, self._mask,
            self._backend, leased.thread.conversation, self._session_end,
        )  # fmt: skip
