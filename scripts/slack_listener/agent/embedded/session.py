"""The tick's end of one session: check out, hand the job over, and pass on what happens."""

import queue
import threading
from collections.abc import Callable
from concurrent import futures
from typing import NamedTuple

from slack_listener import background, logs
from slack_listener.agent.checkout.local import LocalCheckout
from slack_listener.agent.checkout.repositories import CheckoutFailed
from slack_listener.agent.embedded import wire
from slack_listener.agent.embedded.host import Host
from slack_listener.agent.embedded.wire import Order, Start, Wire
from slack_listener.agent.events import Answered, Cause, Died, Ending, Event, Failed, Paused
from slack_listener.agent.folders import ThreadFolder
from slack_listener.agent.interface import Job, Note, Policy
from slack_listener.errors import SetupError

CLOSE_SECONDS = 15


class Plan(NamedTuple):
    job: Job
    folder: ThreadFolder
    checkout: LocalCheckout
    start: Callable[[str], Start]  # It is given what the ready checkout has to tell the agent.


class EmbeddedSession:
    def __init__(
        self, host: Host, plan: Plan, policy: Policy, report: Callable[[Event], None]
    ) -> None:
        self._host = host
        self._plan = plan
        self._start: Start | None = None
        self._policy = policy
        self._report = report
        self._folder = plan.folder
        self._orders: queue.SimpleQueue[Order | None] = queue.SimpleQueue()
        self._wire: Wire | None = None
        self._is_closed = False
        self._called_off: futures.Future[None] = futures.Future()
        self._lock = threading.Lock()
        self._ended = threading.Event()  # It is set once none of this session's work goes on.
        background.start("agent session", self._run)

    @property
    def has_ended(self) -> bool:
        return self._ended.is_set()

    def say(self, note: Note) -> None:
        self._orders.put(note)

    def reply(self, text: str) -> None:
        self._orders.put(wire.Reply(text))

    def pause(self) -> None:
        self._orders.put(wire.Pause())
        if not self._plan.job.verdict:  # An approval is used up by now, so its action must run.
            self._call_off()

    hand_over = pause

    def close(self) -> None:
        self._is_closed = True
        self._call_off()
        if self._wire:
            # The process ends the model call and the sandbox, and only then its end of the wire.
            self._wire.hang_up()
            if not self._ended.wait(CLOSE_SECONDS):
                logs.warning("agent_process_killed", cause="it did not end a session in time")
                self._host.kill()

    def _call_off(self) -> None:
        """Give up on whatever comes before the agent's start."""
        with self._lock:
            if not self._called_off.done():
                self._called_off.set_result(None)
        self._plan.checkout.cancel()

    def _run(self) -> None:
        try:
            ending = self._prepare() or self._converse()
        except SetupError as error:
            ending = Failed(Cause.SETUP, str(error))
        except Exception as error:
            logs.defect("agent_session_failed", error)
            ending = Died(repr(error))
        self._ended.set()
        self._report(ending)

    def _prepare(self) -> Ending | None:
        try:
            self._start = self._plan.start(self._plan.checkout.make_ready())
        except CheckoutFailed as error:
            return Paused() if self._called_off.done() else Failed(Cause.REPOSITORY, str(error))
        futures.wait([self._host.started, self._called_off], return_when=futures.FIRST_COMPLETED)
        with self._lock:
            if self._called_off.done():
                return Paused()
            self._host.started.result()
            self._wire = Wire(self._host.connect())
        return None

    def _converse(self) -> Ending:
        connection = self._wire
        assert connection
        try:
            background.start("agent orders", self._send, on_failure=lambda _: connection.cut())
            ending = self._follow(connection)
        finally:
            self._orders.put(None)
            connection.hang_up()
            for _ in connection.receive(wire.Report):
                pass  # The work has ended only when the far end closes.
            connection.close()
        if isinstance(ending, Answered):
            self._folder.crash_mark.unlink(missing_ok=True)
        if ending or self._is_closed:
            return ending or Paused()
        self._folder.crash_mark.touch()
        return Died("the agent process exited")

    def _send(self) -> None:
        assert self._wire
        self._wire.send(self._start)
        for order in iter(self._orders.get, None):
            self._wire.send(order)

    def _follow(self, connection: Wire) -> Ending | None:
        for report in connection.receive(wire.Report):
            if isinstance(report, Ending):
                return report
            if isinstance(report, wire.Proposed):
                self.reply(wire.ASK if self._policy.asks(report.calls) else wire.RUN)
            elif isinstance(report, wire.LogLine):
                log = logs.warning if report.is_warning else logs.info
                log(report.event, thread=self._plan.job.thread, **report.fields)
            else:
                self._report(report)
        return None
