"""Delivering a thread's outbox exactly once: record, send, confirm.

Slack has no idempotency key. So each try is noted before it is made, and after a try whose
result is unknown, the thread is searched for the post's marker before it is sent again.
"""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import PurePath

from slack_listener import logs
from slack_listener.clock import TOLERANCE_SECONDS
from slack_listener.errors import LeaseLost, SetupError, Unavailable
from slack_listener.rules import approvals, replies, wording
from slack_listener.rules.message import Message
from slack_listener.rules.splitting import split
from slack_listener.rules.thread import Delivery, Edit, Post, Reaction, Upload, request_time
from slack_listener.slack.client import Refused, Throttled, Uncertain
from slack_listener.slack.posting import BAD_SHAPE, ThreadGone
from slack_listener.turn.desk import Desk
from slack_listener.turn.handouts import read_handout
from slack_listener.turn.patience import Patience

SMALLEST_MARKDOWN_BYTES = 600


class Courier:
    def __init__(self, desk: Desk) -> None:
        self.patience = Patience(desk.now)
        self._desk = desk
        self._thread = desk.thread
        self._slack = desk.services.slack
        self._deferred: Delivery | None = None
        # An earlier holder may have sent these without managing to say so.
        self._inherited = list(desk.thread.outbox)
        # How long a post that Slack accepted may take to show in a read.
        self._settle_seconds = desk.settings.lease_seconds / 6

    @property
    def owes_words(self) -> bool:
        return any(isinstance(each, Post | Upload) for each in self._thread.outbox)

    def flush(self) -> None:
        """Send what can be sent now. Words go in order, and ahead of edits and reactions."""
        self._desk.save()
        while outbox := self._thread.outbox:
            item = min(
                outbox, key=lambda each: (isinstance(each, Reaction), isinstance(each, Edit))
            )
            if item is not self._deferred:
                self.patience.reset()
            elif not self.patience.is_due:
                return
            try:
                self._deliver(item)
            except (Unavailable, Refused, SetupError) as error:
                self._defer(item, error)
            else:
                self._thread.delivery_problem = ""
                if not self.owes_words:
                    replies.mark_delivered(self._thread, self._desk.now())
            self._desk.save()

    def _deliver(self, item: Delivery) -> None:
        try:
            if isinstance(item, Post):
                self._post(item)
            elif isinstance(item, Upload):
                self._upload(item)
            else:
                self._decorate(item)
        except ThreadGone:
            logs.warning("thread_deleted", thread=self._desk.key, effect="its answer was dropped")
        self._thread.outbox[:] = [each for each in self._thread.outbox if each is not item]

    def _defer(self, item: Delivery, error: Exception) -> None:
        desk = self._desk
        self._deferred = item
        self.patience.failed(error)
        if not isinstance(error, Throttled):
            self._thread.delivery_problem = desk.services.mask(str(error))
            logs.warning("delivery_delayed", thread=desk.key, error=error)
        if (
            isinstance(error, Refused)
            and desk.now() - self._thread.active_at > desk.settings.retention_seconds
        ):
            logs.warning("delivery_given_up", thread=desk.key, error=error)
            self._thread.outbox.remove(item)
        elif not isinstance(error, Unavailable):
            desk.services.report(f"An answer in {desk.key.channel} is kept, undelivered. {error}")

    def _post(self, post: Post) -> None:
        poster, key = self._slack.poster, self._desk.key
        ts = self._find(post, lambda message: message.marker == post.marker)
        try:
            ts = ts or self._try(
                post, lambda: poster.post(key, post.marker, post.text, plain=post.plain)
            )
        except Refused as refusal:
            if refusal.code not in BAD_SHAPE or post.plain:
                raise
            self._reshape(post)
            return
        self._withdraw_if_overtaken(post, ts)
        logs.info("posted", thread=key, marker=post.marker, ts=ts)
        if (approval := approvals.pending(self._thread)) and approval.marker == post.marker:
            approval.ts = ts

    def _upload(self, upload: Upload) -> None:
        desk, name = self._desk, PurePath(upload.path).name
        if upload.file_id and self._find(
            upload, lambda found: upload.file_id in [each.id for each in found.files]
        ):
            return
        try:
            upload.file_id = self._slack.files.stage(name, read_handout(desk, upload))
            self._try(upload, lambda: self._slack.files.share(desk.key, upload.file_id, name))
            logs.info("uploaded", thread=desk.key, marker=upload.marker)
        except (OSError, Refused) as error:
            why = "it is no longer on this machine" if isinstance(error, OSError) else str(error)
            text = wording.files_left_out([(name, why)])
            self._thread.outbox.append(Post(upload.marker, desk.voice.quote(text)))

    def _decorate(self, item: Edit | Reaction) -> None:
        poster, channel = self._slack.poster, self._desk.key.channel
        try:
            if isinstance(item, Edit):
                poster.edit(channel, item.ts, item.text)
            else:
                for ack in self._desk.acks:  # Or it could land after its own removal.
                    ack.join()
                poster.react(channel, item.ts, item.name, add=item.add)
        except Refused as refusal:
            logs.warning("decoration_refused", thread=self._desk.key, error=refusal)

    def _try[T](self, item: Post | Upload, send: Callable[[], T]) -> T:
        if not self._slack.poster.has_parent(self._desk.key):
            raise ThreadGone
        item.tried_at = self._desk.now()
        self._desk.save()  # This also checks the lease.
        try:
            return send()
        except Uncertain:
            item.tried_at = self._desk.now()
            raise
        except (Unavailable, Refused, SetupError):
            item.tried_at = 0.0
            raise

    def _find(self, item: Post | Upload, is_it: Callable[[Message], bool]) -> str:
        """The ts of an earlier try that Slack did accept, if there was one."""
        if not (item.tried_at or any(each is item for each in self._inherited)):
            return ""
        unsettled_seconds = min(item.tried_at - self._desk.now(), 0) + self._settle_seconds
        if copies := self._copies(item, is_it):
            return copies[0]
        if unsettled_seconds > 0:
            raise Throttled("a post may still be on its way", unsettled_seconds)
        return ""

    def _copies(self, item: Post | Upload, is_it: Callable[[Message], bool]) -> list[str]:
        since, me = request_time(item.marker) - TOLERANCE_SECONDS, self._slack.directory.me
        found = self._slack.reader.thread(self._desk.key, since)
        return [each.ts for each in found if me.wrote(each) and is_it(each)]

    def _withdraw_if_overtaken(self, post: Post, ts: str) -> None:
        """Frozen between the lease check and the call, we may have posted after our successor."""
        if self._desk.lease.is_live or not post.tried_at:
            return
        time.sleep(self._settle_seconds)
        with suppress(Unavailable, Refused):
            copies = self._copies(post, lambda message: message.marker == post.marker)
            if ts in copies and len(copies) > 1:
                self._slack.poster.delete(self._desk.key.channel, ts)
        raise LeaseLost(str(self._desk.key))

    def _reshape(self, post: Post) -> None:
        """Slack refused the layout: try halves, and in the end plain text."""
        size = len(post.text.encode())
        *earlier, last = split(post.text, max(math.ceil(size * 0.6), SMALLEST_MARKDOWN_BYTES))
        pieces = [Post(f"{post.marker}.{size}.{n}", text) for n, text in enumerate(earlier)]
        pieces.append(Post(post.marker, last, plain=not earlier))
        outbox = self._thread.outbox
        at = next(n for n, each in enumerate(outbox) if each is post)
        outbox[at:at] = pieces
