"""A thread in the hands of its lease's holder: its record, and the claims that arrive for it."""

import queue
import threading
from contextlib import suppress
from enum import Enum, auto

import msgspec

from slack_listener import logs
from slack_listener.agent.events import Cause
from slack_listener.agent.folders import ThreadFolder
from slack_listener.approvals import decisions
from slack_listener.cards.updater import Painter
from slack_listener.commands import obey
from slack_listener.errors import SetupError, Unavailable
from slack_listener.slack.client import Refused
from slack_listener.state.leases import Lease
from slack_listener.thread_key import ThreadKey
from slack_listener.threads import replies, wording
from slack_listener.threads.replies import Voice
from slack_listener.threads.thread import Request, Result
from slack_listener.turn.services import Services


class Knock(Enum):
    """What wakes a driver that is waiting."""

    CLAIM = auto()
    EVENT = auto()


type Inbox = queue.SimpleQueue[Knock]


class Desk:
    def __init__(self, services: Services, key: ThreadKey, lease: Lease, inbox: Inbox) -> None:
        self.services = services
        self.key = key
        self.lease = lease
        self.inbox = inbox
        self.now = services.clock.now
        self.thread = services.ledger.thread(key)
        self.settings = settings = services.slack.settings_for(key.channel)
        reactions = settings.ack_reaction, settings.done_reaction, settings.fail_reaction
        self.voice = Voice(settings.reply_mode, *reactions, mask=services.mask)
        self.folder = ThreadFolder(settings.state_dir, key)
        self.painter = Painter(services.easel, key, lambda: lease.is_live)
        self.claims: dict[str, Request] = {}
        self.acks: list[threading.Thread] = []
        self._saved = msgspec.json.encode(self.thread)

    def save(self) -> None:
        if (current := msgspec.json.encode(self.thread)) != self._saved:
            self.services.ledger.save(self.thread, self.lease)
            self._saved = current

    def in_turn(self) -> list[Request]:
        return [self.claims[each] for each in self.thread.turn.requests] if self.thread.turn else []

    def queued(self) -> list[Request]:
        """Requests for the agent that no turn has taken yet, oldest first."""
        taken = self.thread.turn.requests if self.thread.turn else ()
        waiting = (each for each in self.claims.values() if each.id not in taken)
        unfinished = (each for each in waiting if not self.thread.finished(each.id))
        return sorted((each for each in unfinished if not each.decision.command), key=_time)

    def read_claims(self) -> None:
        """Take in what was claimed since the last look. Commands are obeyed at once."""
        found = {each.id: each for each in self.services.ledger.claims(self.key, self.claims)}
        if turn := self.thread.turn:
            self.claims |= {each: found[each] for each in turn.requests}
        decisions.expire(self.thread, self.now())
        for request in found.values():
            if request.id not in self.claims:
                self._admit(request)
        self.save()

    def fail(self, requests: list[Request], cause: Cause, detail: str = "") -> None:
        logs.warning("turn_failed", thread=self.key, cause=cause, detail=detail)
        self.services.ledger.note_failure(self.key, self.now())
        replies.fail(self.thread, self.voice, requests, cause, self.now())

    def release_finished(self) -> None:
        """Claims go last, as they are what brings a later tick back to finish up."""
        thread = self.thread
        if self.painter.is_clean:
            thread.card_since = 0.0
        is_done = not (thread.deliveries or thread.card_since)
        finished = [each for each in self.claims if is_done and thread.finished(each)]
        if len(finished) == len(self.claims):
            replies.forget_old_outcomes(thread, self.now() - self.settings.catch_up_seconds)
        self.save()
        for request_id in finished:
            self.services.ledger.release_claim(self.key, request_id)
            del self.claims[request_id]

    def _admit(self, request: Request) -> None:
        thread, now, ledger = self.thread, self.now(), self.services.ledger
        is_late = not request.retry and now - _time(request) > self.settings.catch_up_seconds
        if is_late and _time(request) <= ledger.forgotten_until(self.key.channel):
            ledger.release_claim(self.key, request.id)  # Its thread was answered, then pruned.
            return
        self.claims[request.id] = request
        if thread.finished(request.id):
            return
        if request.decision.command:
            logs.info("command", thread=self.key, request=request.id, name=request.decision.command)
            obey.obey(thread, self.voice, request, [*self.in_turn(), *self.queued()], now)
        elif is_late:
            replies.finish(thread, self.voice, [request], Result.TOO_OLD, wording.TOO_OLD, now)
        else:
            thread.followed_since = thread.followed_since or _time(request)
            thread.active_at = now
            decisions.decline_for_reply(thread, request)
            if self.voice.reacts:
                self.acks.append(threading.Thread(target=self._ack, args=(request,), daemon=True))
                self.acks[-1].start()

    def _ack(self, request: Request) -> None:
        with suppress(Refused, Unavailable, SetupError):  # Only a courtesy.
            self.services.slack.poster.react(self.key.channel, request.message.ts, self.voice.ack)


def _time(request: Request) -> float:
    return request.message.at
