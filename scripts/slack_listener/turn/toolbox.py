"""Serving a turn's calls of the tick-side tools."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait

from slack_listener import background, logs
from slack_listener.agent.events import Call, Query
from slack_listener.agent.interface import Backend
from slack_listener.clock import Clock
from slack_listener.errors import Unavailable
from slack_listener.redaction import Mask
from slack_listener.settings import Settings
from slack_listener.slack.workspace import Workspace
from slack_listener.threads import markers
from slack_listener.threads.leased import LeasedThread
from slack_listener.threads.ledger import Ledger
from slack_listener.threads.request import Request
from slack_listener.tools.table import TOOLS
from slack_listener.tools.tool import Caller
from slack_listener.turn.notices import Notices


class Toolbox:
    def __init__(
        self,
        leased: LeasedThread,
        ledger: Ledger,
        slack: Workspace,
        backend: Backend,
        settings: Settings,
        mask: Mask,
        clock: Clock,
        notices: Notices,
    ) -> None:
        me = slack.directory.me
        self._offered = {
            name: tool for name, tool in TOOLS.items() if tool.is_offered(settings, me)
        }
        self._leased = leased
        self._ledger = ledger
        self._clock = clock
        self._notices = notices
        self._slack = slack
        self._backend = backend
        self._settings = settings
        self._mask = mask
        self._session_end: Future[None] = Future()
        self.specs = [tool.spec for tool in self._offered.values()]
        self.read_only = frozenset(spec.name for spec in self.specs if spec.is_read_only)
        self.may_outlast_turn = any(each.outlasts_turn for each in self._offered.values())
        self.contained = frozenset(
            name for name, tool in self._offered.items() if tool.is_contained
        )

    def title(self, call: Call) -> str:
        tool = self._offered.get(call.tool)
        return tool.title(call.arguments) if tool else ""

    def outlasts_turn(self, call: Call) -> bool:
        tool = self._offered.get(call.tool)
        return bool(tool and tool.outlasts_turn and tool.outlasts_turn(call.arguments))

    def recover(self) -> None:
        """The last holder died in a session. Give the notices that its calls had yet to give."""
        for tool in self._offered.values():
            if tool.recover and self._leased.thread.conversation:
                tool.recover(self._caller(self._leased.in_turn(), is_in_background=False))

    def serve(self, query: Query, reply: Callable[[str], None]) -> None:
        """The agent is waiting, so it gets a reply whatever goes wrong."""
        tool = self._offered.get(query.tool)
        caller = self._caller(self._heard_requests(), is_in_background=True)
        if tool is None:
            reply("This tool is switched off.")
            return

        def apologize(error: Exception) -> None:
            if isinstance(error, Unavailable):
                reply("The tool met a passing fault. Check what it did before you try again.")
                return
            logs.defect("tool_crashed", error, thread=caller.thread, tool=query.tool)
            reply("The tool failed with an internal error.")

        background.start(
            "tool", lambda: reply(tool.serve(caller, query.arguments)), on_failure=apologize
        )

    def end_calls(self) -> None:
        """The session is over. Any process that a call began has gone when this returns."""
        ended, self._session_end = self._session_end, Future()
        ended.set_result(None)

    def _heard_requests(self) -> list[Request]:
        """A call is not made for someone whose request the agent has yet to read."""
        lead, *others = self._leased.in_turn()
        return [lead, *(each for each in others if each.id in self._leased.turn.heard)]

    def _caller(self, requests: Sequence[Request], *, is_in_background: bool) -> Caller:
        leased, session_end = self._leased, self._session_end
        lead = leased.turn.requests[0]
        assert leased.thread.conversation

        def say(name: str, text: str) -> None:
            saved = self._notices.add(markers.about(lead, name), text)
            if is_in_background:
                wait([saved, session_end], return_when=FIRST_COMPLETED)
            else:
                self._notices.save()

        return Caller(
            leased.key, requests, self._settings, self._ledger, self._clock, self._slack,
            self._mask, self._backend, leased.thread.conversation, session_end, say,
        )  # fmt: skip
