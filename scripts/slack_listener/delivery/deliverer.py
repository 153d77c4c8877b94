"""Working through what a thread is owed, so that a failure holds up as little as it can."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from slack_listener import logs
from slack_listener.backoff import Backoff
from slack_listener.clock import Clock
from slack_listener.delivery.decorator import Decorator
from slack_listener.delivery.outbox import Outbox
from slack_listener.delivery.sender import Sender
from slack_listener.delivery.splitting import split
from slack_listener.errors import SetupError, Unavailable
from slack_listener.problems import Problems
from slack_listener.slack.client import Refused
from slack_listener.slack.posting import BAD_SHAPE, ThreadGone
from slack_listener.threads import deliveries
from slack_listener.threads.leased import LeasedThread
from slack_listener.threads.thread import Delivery, Edit, Post, Reaction, Removal, Upload
from slack_listener.times import HOUR_SECONDS

SMALLEST_MARKDOWN_BYTES = 600
UPLOAD_PATIENCE_SECONDS = HOUR_SECONDS
DECORATION_WAIT_SECONDS = 3  # A driver stays no longer than this for an edit or a reaction.


class Deliverer:
    """Each kind of delivery goes in order, and is retried apart from the other kinds."""

    def __init__(
        self,
        leased: LeasedThread,
        sender: Sender,
        decorator: Decorator,
        outbox: Outbox,
        clock: Clock,
        problems: Problems,
        retention_seconds: float,
        collectors: Sequence[Callable[[], None]],
    ) -> None:
        """`collectors` add to what is owed whatever has been made ready in the background."""
        self._collectors = collectors
        self._leased = leased
        self._sender = sender
        self._decorator = decorator
        self._outbox = outbox
        self._clock = clock
        self._problems = problems
        self._retention_seconds = retention_seconds
        self._backoffs: dict[type, Backoff] = defaultdict(lambda: Backoff(clock.steady))

    def flush(self, should_yield: Callable[[], bool] = lambda: False) -> None:
        """Send what can be sent now. Between two deliveries, `should_yield` can end it early."""
        for collect in self._collectors:
            collect()
        while item := next((each for each in self._ready() if self._backoff(each).is_due), None):
            try:
                self._deliver(item)
                self._backoff(item).reset()
            except (Unavailable, Refused, SetupError) as error:
                self._backoff(item).failed(error)
                self._defer(item, error)
            if should_yield():
                return

    def wait_seconds(self) -> float | None:
        """Until the next try that is worth staying for, if there is one."""
        waits = [
            backoff.wait_seconds
            for item in self._ready()
            for backoff in [self._backoff(item)]
            if not backoff.is_spent
            and (isinstance(item, Post | Upload) or backoff.wait_seconds < DECORATION_WAIT_SECONDS)
        ]
        return min(waits, default=None)

    def _backoff(self, item: Delivery) -> Backoff:
        return self._backoffs[type(item)]

    def _ready(self) -> Iterator[Delivery]:
        """The first of each kind. A file or a reaction waits for the words that go before it."""
        first: dict[type, Delivery] = {}
        for item in deliveries.in_sending_order(self._leased.thread):
            if not (Post in first and isinstance(item, Upload | Reaction)):
                first.setdefault(type(item), item)
        return (first[kind] for kind in (Post, Edit, Upload, Removal, Reaction) if kind in first)

    def _deliver(self, item: Delivery) -> None:
        try:
            if isinstance(item, Post):
                self._post(item)
            elif isinstance(item, Upload):
                self._upload(item)
            else:
                self._decorator.apply(item)
                self._confirm(item)
        except ThreadGone:
            logs.warning("thread_deleted", thread=self._leased.key, effect="its answer was dropped")
            self._confirm(item)

    def _post(self, post: Post) -> None:
        try:
            ts = self._sender.post(post)
        except Refused as refusal:
            if refusal.code not in BAD_SHAPE or post.plain:
                raise
            self._leased.apply(deliveries.exchange, self._sender.stored(post), *_reshaped(post))
            return
        logs.info("posted", thread=self._leased.key, marker=post.marker, ts=ts)
        self._confirm(post, ts)

    def _upload(self, upload: Upload) -> None:
        now = self._clock.now()
        try:
            self._sender.upload(upload, partial(self._outbox.read, upload))
        except Unavailable as fault:
            if now - (upload.failing_since or now) < UPLOAD_PATIENCE_SECONDS:
                self._sender.note(upload, failing_since=upload.failing_since or now)
                raise
            self._give_up(upload, f"Slack kept failing to take it ({fault})")
        except OSError:
            self._give_up(upload, "it is no longer on this machine")
        except Refused as refusal:
            self._give_up(upload, str(refusal))
        else:
            logs.info("uploaded", thread=self._leased.key, marker=upload.marker)
            self._confirm(upload)

    def _give_up(self, upload: Upload, why: str) -> None:
        notice = self._outbox.not_sent(upload, why)
        self._leased.apply(deliveries.exchange, self._sender.stored(upload), notice)

    def _confirm(self, item: Delivery, ts: str = "") -> None:
        stored = self._sender.stored(item) if isinstance(item, Post | Upload) else item
        # A later holder would find a post in the thread, and may safely repeat anything else.
        self._leased.stage(deliveries.confirm, stored, ts, self._clock.now())

    def _defer(self, item: Delivery, error: Exception) -> None:
        leased, thread = self._leased, self._leased.thread
        if isinstance(error, Unavailable) and error.retry_seconds:
            return  # It only has to wait its turn.
        logs.warning("delivery_delayed", thread=leased.key, error=error)
        is_old = self._clock.agreed() - thread.active_at > self._retention_seconds
        is_put_off = self._backoff(item).wait_seconds >= DECORATION_WAIT_SECONDS
        if isinstance(item, Edit) and is_put_off:
            # An approved action waits for this edit, and a post records the decision as well.
            instead = Post(f"{item.marker}.decided", item.text, item.covers)
            leased.apply(deliveries.exchange, item, instead)
            return
        if is_old and (isinstance(error, Refused) or not isinstance(item, Post | Upload)):
            logs.warning("delivery_given_up", thread=leased.key, error=error)
            self._confirm(item)
            self._backoff(item).reset()
            return
        problem = self._problems.mask(str(error))
        leased.apply(deliveries.note_problem, problem)
        # It is reported once: a channel may be archived for good, and cron mails every report.
        cause = problem.partition(": ")[2] or problem  # The call that meets it may vary.
        if not isinstance(error, Unavailable) and cause not in thread.delivery_problem:
            self._problems.report(
                f"An answer in {leased.key.channel} is kept, undelivered. {error}"
            )


def _reshaped(post: Post) -> list[Post]:
    """Slack refused the layout, so it is tried in halves, and in the end as plain text."""
    size = len(post.text.encode())
    *earlier, last = split(post.text, max(math.ceil(size * 0.6), SMALLEST_MARKDOWN_BYTES))
    pieces = [
        Post(f"{post.marker}.{size}.{n}", text, post.covers) for n, text in enumerate(earlier)
    ]
    return [*pieces, Post(post.marker, last, post.covers, plain=not earlier)]
