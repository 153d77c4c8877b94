"""Delivering what a thread is owed exactly once: record, send, confirm.

Slack has no idempotency key. So each try is noted before it is made, and after a try whose
result is unknown, the thread is searched for the post's marker before it is sent again.
"""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import PurePath

from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from slack_listener import logs
from slack_listener.approvals import decisions
from slack_listener.backoff import TRIES, Patience
from slack_listener.delivery import find_posted, outbox
from slack_listener.delivery.splitting import split
from slack_listener.errors import LeaseLost, SetupError, Unavailable
from slack_listener.slack.client import Refused, Throttled, Uncertain
from slack_listener.slack.posting import BAD_SHAPE, ThreadGone
from slack_listener.threads import replies, wording
from slack_listener.threads.leased import Desk
from slack_listener.threads.thread import Delivery, Edit, Post, Reaction, Upload, request_time

SMALLEST_MARKDOWN_BYTES = 600

# For a holder that has lost its lease, and so cannot leave a note for a later tick.
_persistently = Retrying(
    retry=retry_if_exception_type(Unavailable),
    stop=stop_after_attempt(TRIES),
    wait=wait_exponential(0.25),
    reraise=True,
)


class Courier:
    def __init__(self, desk: Desk) -> None:
        self.patience = Patience(desk.now)
        self._desk = desk
        self._thread = desk.thread
        self._slack = desk.services.slack
        self._deferred: Delivery | None = None
        # An earlier holder may have sent these without managing to say so.
        self._inherited = list(desk.thread.deliveries)

    @property
    def owes_words(self) -> bool:
        return any(isinstance(each, Post | Upload) for each in self._thread.deliveries)

    def flush(self) -> None:
        """Send what can be sent now. Words go in order, and ahead of edits and reactions."""
        self._desk.save()
        while self._thread.deliveries:
            item = min(self._thread.deliveries, key=_rank)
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
            self._remove_stray(item)
            logs.warning("thread_deleted", thread=self._desk.key, effect="its answer was dropped")
        self._thread.deliveries[:] = [each for each in self._thread.deliveries if each is not item]

    def _defer(self, item: Delivery, error: Exception) -> None:
        desk, thread = self._desk, self._thread
        self._deferred = item
        self.patience.failed(error)
        if isinstance(error, Throttled):
            return
        logs.warning("delivery_delayed", thread=desk.key, error=error)
        known, thread.delivery_problem = thread.delivery_problem, desk.services.mask(str(error))
        is_old = desk.now() - thread.active_at > desk.settings.retention_seconds
        if isinstance(error, Refused) and is_old:
            logs.warning("delivery_given_up", thread=desk.key, error=error)
            thread.deliveries.remove(item)
        elif not isinstance(error, Unavailable) and thread.delivery_problem != known:
            # Once: a channel may be archived for good, and cron would mail this every minute.
            desk.services.report(f"An answer in {desk.key.channel} is kept, undelivered. {error}")

    def _post(self, post: Post) -> None:
        try:
            ts = self._find(post) or self._send(post)
        except Refused as refusal:
            if refusal.code not in BAD_SHAPE or post.plain:
                raise
            self._reshape(post)
            return
        logs.info("posted", thread=self._desk.key, marker=post.marker, ts=ts)
        if (approval := decisions.pending(self._thread)) and approval.marker == post.marker:
            approval.ts = ts

    def _send(self, post: Post) -> str:
        """A frozen holder can wake and post beside its successor. Then both look for copies."""
        poster, key, is_repeat = self._slack.poster, self._desk.key, self._may_be_out(post)
        try:
            ts = self._try(post, lambda: poster.post(key, post.marker, post.text, plain=post.plain))
        finally:
            self._withdraw_if_overtaken(post)
        if is_repeat:
            with suppress(Throttled):
                return find_posted.keep_one(self._desk, post) or ts
        return ts

    def _upload(self, upload: Upload) -> None:
        desk, name = self._desk, PurePath(upload.path).name
        if upload.file_id and self._find(upload):
            return
        try:
            upload.file_id = self._slack.files.stage(name, outbox.read(desk, upload))
            self._try(upload, lambda: self._slack.files.share(desk.key, upload.file_id, name))
            logs.info("uploaded", thread=desk.key, marker=upload.marker)
        except (OSError, Refused) as error:
            why = "it is no longer on this machine" if isinstance(error, OSError) else str(error)
            text = wording.files_left_out([(name, why)])
            self._thread.deliveries.append(Post(upload.marker, desk.voice.quote(text)))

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
            item.tried_at = max(item.tried_at, self._desk.now())
            raise
        except (Unavailable, Refused, SetupError):
            item.tried_at = 0.0
            raise

    def _may_be_out(self, item: Post | Upload) -> bool:
        return bool(item.tried_at) or any(each is item for each in self._inherited)

    def _find(self, item: Post | Upload) -> str:
        """The ts of an earlier try that Slack did accept, if there was one."""
        if not self._may_be_out(item):
            return ""
        desk = self._desk
        item.tried_at = min(item.tried_at, desk.now())  # A clock that ran ahead may have noted it.
        wait_seconds = find_posted.unsettled_seconds(desk, item)
        ts = find_posted.keep_one(desk, item)
        # Asked again, as Slack's response may have corrected the clock.
        wait_seconds = max(wait_seconds, find_posted.unsettled_seconds(desk, item))
        if not ts and wait_seconds > 0:
            raise Throttled("a post may still be on its way", wait_seconds)
        return ts

    def _withdraw_if_overtaken(self, post: Post) -> None:
        try:
            self._desk.lease.check()
        except (LeaseLost, Unavailable):  # A store that cannot say is no proof that we hold it.
            if post.tried_at:
                time.sleep(find_posted.settle_seconds(self._desk))
                with suppress(Unavailable, Refused):
                    _persistently(find_posted.keep_one, self._desk, post)
            raise

    def _remove_stray(self, item: Delivery) -> None:
        """An unconfirmed post under a deleted parent has landed in the channel."""
        if isinstance(item, Post) and item.tried_at:
            channel = self._desk.key.channel
            newest = next(self._slack.reader.history_pages(channel, request_time(item.marker)))
            for found in newest.messages:
                if found.marker == item.marker and self._slack.directory.me.wrote(found):
                    self._slack.poster.delete(channel, found.ts)

    def _reshape(self, post: Post) -> None:
        """Slack refused the layout: try halves, and in the end plain text."""
        size = len(post.text.encode())
        *earlier, last = split(post.text, max(math.ceil(size * 0.6), SMALLEST_MARKDOWN_BYTES))
        pieces = [Post(f"{post.marker}.{size}.{n}", text) for n, text in enumerate(earlier)]
        pieces.append(Post(post.marker, last, plain=not earlier))
        deliveries = self._thread.deliveries
        at = next(n for n, each in enumerate(deliveries) if each is post)
        deliveries[at:at] = pieces


def _rank(item: Delivery) -> tuple[bool, bool]:
    return isinstance(item, Reaction), isinstance(item, Edit)
