"""Looking in Slack before acting on a request that the state may know too little about."""

from collections.abc import Callable, Collection, Sequence

from slack_listener import logs
from slack_listener.backoff import LONGEST_WAIT_SECONDS
from slack_listener.clock import Clock
from slack_listener.delivery.shares import Shares
from slack_listener.errors import Unavailable
from slack_listener.slack.client import Refused
from slack_listener.slack.message import Message
from slack_listener.slack.workspace import Workspace
from slack_listener.threads import second_record
from slack_listener.threads.leased import LeasedThread
from slack_listener.threads.request import Origin, Request

REFUSED_SECONDS = 2 * LONGEST_WAIT_SECONDS  # No driver stays this long for a retry.


class Verifier:
    def __init__(
        self,
        leased: LeasedThread,
        slack: Workspace,
        clock: Clock,
        shares: Shares,
        tick_began_at: Callable[[], float],
        catch_up_seconds: float,
        final_marks: Collection[str],
    ) -> None:
        """A request that has one of `final_marks` from us, as a reaction, is finished."""
        self._final_marks = final_marks
        self._leased = leased
        self._slack = slack
        self._clock = clock
        self._shares = shares
        self._tick_began_at = tick_began_at
        self._catch_up_seconds = catch_up_seconds
        self._verified: set[str] = set()

    def verify(self) -> None:
        """It reads the thread once for any number of old requests, and never for fresh ones."""
        leased, unfinished = self._leased, self._leased.unfinished()
        if not any(map(self._is_in_doubt, unfinished)):
            return
        self._shares.take_read(leased.asker)
        try:
            found = self._slack.reader.thread(leased.key, unfinished[0].at)
        except Refused as refusal:
            # A request waits for its thread to be readable, until it is too old to be started.
            if self._clock.cautious() - unfinished[-1].at < self._catch_up_seconds:
                raise Unavailable(str(refusal), REFUSED_SECONDS) from refusal
            leased.apply(second_record.distrust_approval)
        else:
            me, before = self._slack.directory.me, leased.thread
            posts = list(filter(me.wrote, found))
            marked = self._marked(found)
            leased.apply(second_record.catch_up, unfinished, posts, self._clock.now(), marked)
            if leased.thread is not before:
                logs.warning("state_behind_slack", thread=leased.key, effect="nothing is repeated")
        self._verified.update(each.id for each in unfinished)

    def _is_in_doubt(self, request: Request) -> bool:
        made_at = request.claimed_at if request.origin is Origin.RETRY else request.at
        # A tick can outlive a thread's record, which is sure to be there only for the catch-up.
        known_since = max(self._tick_began_at(), self._clock.now() - self._catch_up_seconds)
        is_fresh = max(made_at, request.seen_unanswered_at) >= known_since
        is_marked = self._marked([request.message])  # It shows no post, yet has its answer.
        return (bool(is_marked) or not is_fresh) and request.id not in self._verified

    def _marked(self, messages: Sequence[Message]) -> list[str]:
        return second_record.marked(messages, self._slack.directory.me.user, self._final_marks)
