"""Making sure that the agent has stopped. A server would carry on with a turn that we ended."""

from collections.abc import Callable

from slack_listener import logs
from slack_listener.agent.events import Cause
from slack_listener.agent.interface import Backend, Conversation
from slack_listener.backoff import Backoff
from slack_listener.clock import Clock
from slack_listener.delivery.style import ReplyStyle
from slack_listener.errors import SetupError, Unavailable
from slack_listener.threads import turns, wording
from slack_listener.threads.leased import LeasedThread
from slack_listener.threads.request import Request
from slack_listener.threads.thread import Cancelling, Result, Thread
from slack_listener.times import DAY_SECONDS
from slack_listener.turn.endings import Endings
from slack_listener.turn.recorder import Recorder

GIVE_UP_SECONDS = DAY_SECONDS
QUEUE_SECONDS = 120  # A new request waits this long for the old work to end, and then fails.


class Canceller:
    def __init__(
        self,
        leased: LeasedThread,
        backend: Backend,
        endings: Endings,
        new_recorder: Callable[[], Recorder],
        style: ReplyStyle,
        clock: Clock,
    ) -> None:
        self.backoff = Backoff(clock.steady)
        self._leased = leased
        self._backend = backend
        self._endings = endings
        self._new_recorder = new_recorder
        self._style = style
        self._clock = clock

    def cancel(self, state: Cancelling) -> None:
        try:
            if state.conversation:
                self._backend.cancel(state.conversation)
                self._record_missed(state.conversation)
        except (Unavailable, SetupError) as error:
            logs.warning("not_cancelled", thread=self._leased.key, error=error)
            self.backoff.failed(error)
            self._after_failure(state, error)
        else:
            self.backoff.reset()
            self._leased.apply(self._end, state, wording.STOPPED)

    def _record_missed(self, conversation: Conversation) -> None:
        """A server may have worked between ticks, and no further session will report that."""
        leased = self._leased
        if leased.turn.requests and leased.turn.may_have_begun:
            recorder, lead = self._new_recorder(), leased.turn.requests[0]
            for event in self._backend.missed(conversation, lead, leased.thread.verdict):
                recorder.record(event)

    def _after_failure(self, state: Cancelling, error: Exception) -> None:
        leased, now = self._leased, self._clock.now()
        if now - state.since > GIVE_UP_SECONDS:
            leased.apply(self._end, state, wording.STOP_UNCONFIRMED)
            return
        for stop in self._unanswered_stop(state):
            reply = self._style.answer([stop], Result.OBEYED, wording.STOP_DELAYED)
            leased.apply(turns.finish, [stop], Result.OBEYED, reply, now)
        queued = leased.queued()
        if queued and now - queued[0].claimed_at > QUEUE_SECONDS:
            self._endings.fail(queued, Cause.SETUP, str(error))

    def _end(self, thread: Thread, state: Cancelling, text: str) -> Thread:
        requests, now = self._leased.in_turn(), self._clock.now()
        if not requests:
            return turns.end(thread)  # It failed, and its requests were told so then.
        stops = self._unanswered_stop(state)
        answer = self._style.answer([*requests, *stops], Result.STOPPED, text)
        thread = turns.finish(thread, requests, Result.STOPPED, answer, now)
        return turns.finish(thread, stops, Result.OBEYED, (), now) if stops else thread

    def _unanswered_stop(self, state: Cancelling) -> list[Request]:
        return [each for each in self._leased.unfinished() if each.id == state.stop]
