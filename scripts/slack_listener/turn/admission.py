"""Taking in a thread's new claims. Commands are obeyed at once, and other requests are queued."""

from collections.abc import Callable
from dataclasses import dataclass

from slack_listener import logs
from slack_listener.alerts import repeats
from slack_listener.approvals import decisions
from slack_listener.clock import Clock
from slack_listener.commands import decide, top_level
from slack_listener.commands.command import Given
from slack_listener.commands.table import COMMANDS
from slack_listener.delivery.style import ReplyStyle
from slack_listener.notes.changes import ChangeWatch
from slack_listener.slack.directory import Directory
from slack_listener.threads import following, turns, wording
from slack_listener.threads.leased import LeasedThread
from slack_listener.threads.ledger import Ledger
from slack_listener.threads.request import Origin, Request
from slack_listener.threads.thread import Result, Thread
from slack_listener.turn.forwarder import Forwarder
from slack_listener.turn.inbox import Inbox


@dataclass
class Admission:
    leased: LeasedThread
    ledger: Ledger
    inbox: Inbox
    style: ReplyStyle
    clock: Clock
    verify: Callable[[], None]
    watch: ChangeWatch
    forwarder: Forwarder
    directory: Directory
    catch_up_seconds: float

    def read_claims(self) -> None:
        if self.inbox.has_claims:
            self.inbox.has_claims = False  # A claim that comes during the read sets it again.
            try:
                self.leased.read_claims(self.inbox.known)
            except BaseException:
                self.inbox.has_claims = True
                raise

    def admit_new(self) -> None:
        """If this raises, whatever was not admitted is still there for the next call."""
        leased = self.leased
        for request in filter(self._was_pruned, leased.unadmitted()):
            leased.release(request.id)
        if leased.unadmitted():
            self.verify()
        self.watch.review_question(self.verify)
        for request in leased.unadmitted():
            if top_level.is_for_other_threads(request):
                reply = self.forwarder.forward(request, self.clock.now())
                leased.apply(self._finish, request, Result.OBEYED, reply)
            elif request.decision.investigation:
                leased.apply(self._fold, request)
            elif request.decision.command or leased.thread.approval or self._is_late(request):
                leased.apply(self._admit, request, self.clock.now())
            else:
                leased.stage(following.notice, request, self.clock.now())
            leased.admit(request)
            if request.decision.command:
                name = request.decision.command
                logs.info("command", thread=leased.key, request=request.id, name=name)

    def _admit(self, thread: Thread, request: Request, now: float) -> Thread:
        if request.decision.command:
            given = Given(
                request, following.notice(thread, request, now), self.leased.queued(), now
            )
            thread, reply = COMMANDS[request.decision.command].obey(given)
            if reply and request.origin is Origin.FORWARDED:
                reply = ""  # It has its answer where it was given.
            return thread if reply is None else self._finish(thread, request, Result.OBEYED, reply)
        if self._is_late(request):
            return self._finish(thread, request, Result.TOO_OLD, wording.TOO_OLD)
        hint = decide.hint_for(request, thread.approval)
        if hint:
            return self._finish(thread, request, Result.OBEYED, hint)
        return decisions.take_reply(following.notice(thread, request, now), request)

    def _fold(self, thread: Thread, repeat: Request) -> Thread:
        answer = [repeats.answer(repeat, self.directory.me)] if self.style.posts else []
        return turns.finish(thread, [repeat], Result.FOLDED, answer, self.clock.now())

    def _finish(self, thread: Thread, request: Request, result: Result, text: str) -> Thread:
        answer = self.style.answer([request], result, text)
        return turns.finish(thread, [request], result, answer, self.clock.now())

    def _is_late(self, request: Request) -> bool:
        is_old = self.clock.cautious() - request.made_at > self.catch_up_seconds
        return is_old and request.origin is not Origin.RETRY

    def _was_pruned(self, request: Request) -> bool:
        """Whether its thread was answered, and then forgotten."""
        channel = self.leased.key.channel
        return self._is_late(request) and request.made_at <= self.ledger.forgotten_until(channel)
