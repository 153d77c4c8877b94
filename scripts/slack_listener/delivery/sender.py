"""Sending one post or file exactly once: record the try, send, confirm.

Slack has no idempotency key for a post. So each try is noted before it is made, and after a try
whose result is unknown, the thread is searched for the post's marker before it is sent again.
"""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from msgspec.structs import replace

from slack_listener.backoff import persistently
from slack_listener.clock import Clock
from slack_listener.delivery import find_posted
from slack_listener.delivery.shares import Shares
from slack_listener.errors import LeaseLost, SetupError, Unavailable
from slack_listener.slack.client import Refused, Throttled, Uncertain
from slack_listener.slack.posting import ThreadGone
from slack_listener.slack.workspace import Workspace
from slack_listener.threads import deliveries, markers
from slack_listener.threads.leased import LeasedThread
from slack_listener.threads.thread import Post, Upload

PROMPT_SECONDS = 30


class Sender:
    def __init__(
        self,
        leased: LeasedThread,
        slack: Workspace,
        clock: Clock,
        shares: Shares,
        settle_seconds: float,
    ) -> None:
        self._leased = leased
        self._key = leased.key
        self._slack = slack
        self._clock = clock
        self._shares = shares
        self._settle_seconds = settle_seconds
        self._uncertain_at: dict[str, float] = {}
        # An earlier holder may have sent these without managing to say so.
        owed = leased.thread.deliveries
        self._inherited = {each.marker for each in owed if isinstance(each, Post | Upload)}

    def post(self, post: Post) -> str:
        """Its ts, once it is in the thread. Raises ThreadGone if it never can be."""
        is_repeat = self._may_be_out(post)
        ts = self._find(post) if is_repeat else ""
        if ts:
            return ts
        self._queue_up(post)
        try:
            ts = self._send_post(post)
        except ThreadGone:
            if is_repeat:
                self._remove_stray(post)
            raise
        if is_repeat:  # A frozen holder may have woken, and posted beside us.
            with suppress(find_posted.SearchCutShort):
                return self._keep_one(post) or ts
        return ts

    def upload(self, upload: Upload, read: Callable[[], bytes]) -> None:
        """Slack shares a staged file only once, so its id serves as an idempotency key."""
        files, name = self._slack.files, PurePath(upload.path).name
        if upload.file_id:
            if self._find(upload):
                return None
            with suppress(Refused):
                return self._try(upload, lambda: files.share(self._key, upload.file_id, name))
            files.delete(upload.file_id)  # It has expired, or was shared and is slow to show.
        file_id = files.stage(name, read())
        return self._try(upload, lambda: files.share(self._key, file_id, name), file_id=file_id)

    def note(self, item: Post | Upload, **changes: Any) -> None:
        stored = self.stored(item)
        self._leased.apply(deliveries.exchange, stored, replace(stored, **changes))

    def stored(self, item: Post | Upload) -> Post | Upload:
        """The item as the record now has it."""
        owed = (each for each in self._leased.thread.deliveries if isinstance(each, Post | Upload))
        return next(each for each in owed if (type(each), each.marker) == (type(item), item.marker))

    def _queue_up(self, post: Post) -> None:
        """Raises Throttled until it is the post's turn. Its asker's share pays for the place."""
        poster = self._slack.poster
        if not poster.is_queued(self._key, post.marker):
            can_wait = markers.is_wait_notice(post.marker)
            self._shares.take_post(self._key.channel, self._leased.asker, can_wait=can_wait)
        poster.queue_up(self._key, post.marker)

    def _send_post(self, post: Post) -> str:
        poster, was_sent = self._slack.poster, False

        def send() -> str:
            nonlocal was_sent
            was_sent = True
            return poster.post(
                self._key, post.marker, post.text, plain=post.plain, covers=post.covers
            )

        try:
            return self._try(post, send)
        finally:
            if was_sent:
                self._withdraw_if_overtaken(post)

    def _try[T](self, item: Post | Upload, send: Callable[[], T], **changes: Any) -> T:
        earlier_try_at = self.stored(item).tried_at
        # Under a deleted parent, a post shows in the channel until it is withdrawn. So the parent
        # is looked for, except just after a request, when the call would be felt and is needless.
        is_prompt = self._clock.now() - markers.earliest_time(item.marker) < PROMPT_SECONDS
        is_sure = is_prompt and isinstance(item, Post) and not self._may_be_out(item)
        if not (is_sure or self._slack.poster.has_parent(self._key)):
            raise ThreadGone
        self.note(item, tried_at=self._clock.now(), searched_to="", **changes)
        self._leased.lease.check()
        try:
            return send()
        except Uncertain:
            self._uncertain_at[item.marker] = self._clock.steady()
            self.note(item, tried_at=max(self.stored(item).tried_at, self._clock.now()))
            raise
        except Unavailable, Refused, SetupError:
            self.note(item, tried_at=earlier_try_at)
            raise

    def _may_be_out(self, post: Post) -> bool:
        return bool(post.tried_at) or post.marker in self._inherited

    def _find(self, item: Post | Upload) -> str:
        """The ts of an earlier try that Slack did accept, or "" if there was none."""
        if item.tried_at > self._clock.now():  # A clock that ran ahead noted it.
            self.note(item, tried_at=self._clock.now())
        wait_seconds = self._unsettled_seconds(item)
        try:
            ts = find_posted.keep_one(self._slack, self._key, self.stored(item))
        except find_posted.SearchCutShort as cut:
            self.note(item, searched_to=cut.cursor if wait_seconds <= 0 else "")
            raise
        if ts:
            return ts
        self.note(item, searched_to="")
        # It is worked out again, as Slack's response may have corrected the clock.
        wait_seconds = max(wait_seconds, self._unsettled_seconds(item))
        if wait_seconds > 0:
            raise Throttled("a post may still be on its way", wait_seconds)
        return ""

    def _unsettled_seconds(self, item: Post | Upload) -> float:
        """While this is above 0, not finding the item proves nothing."""
        by_record = max(0, self._clock.now() - self.stored(item).tried_at)
        by_memory = self._clock.steady() - self._uncertain_at.get(item.marker, -math.inf)
        return self._settle_seconds - min(by_record, by_memory)

    def _keep_one(self, post: Post) -> str:
        return find_posted.keep_one(self._slack, self._key, replace(post, searched_to=""))

    def _withdraw_if_overtaken(self, post: Post) -> None:
        try:
            # A successor waits for a noted try to settle, so a quick post cannot be overtaken.
            self._leased.lease.check_unless_within(self._settle_seconds / 2)
        except LeaseLost, Unavailable:  # A store that cannot say is no proof that we hold it.
            time.sleep(self._settle_seconds)
            with suppress(Unavailable, Refused):
                persistently(self._keep_one, post)
            raise

    def _remove_stray(self, post: Post) -> None:
        """An unconfirmed post under a deleted parent has landed in the channel."""
        channel = self._key.channel
        newest = next(self._slack.reader.history_pages(channel, markers.earliest_time(post.marker)))
        for found in newest.messages:
            if found.marker == post.marker and self._slack.directory.me.wrote(found):
                self._slack.poster.delete(channel, found.ts)
