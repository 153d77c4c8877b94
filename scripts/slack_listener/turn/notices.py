"""Posts that a tool has the listener make. Tools run in the background, and cannot save them."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future

from slack_listener.delivery.style import ReplyStyle
from slack_listener.threads import turns
from slack_listener.threads.leased import LeasedThread
from slack_listener.threads.thread import Post


class Notices:
    def __init__(self, leased: LeasedThread, style: ReplyStyle, wake: Callable[[], None]) -> None:
        self._leased = leased
        self._style = style
        self._wake = wake
        self._unsaved: deque[tuple[Post, Future[None]]] = deque()

    def add(self, marker: str, text: str) -> Future[None]:
        """Any thread may call this. The future is done once the post is owed to the thread."""
        saved: Future[None] = Future()
        self._unsaved.append((Post(marker, self._style.quote(text)), saved))
        self._wake()
        return saved

    def save(self) -> None:
        while self._unsaved:
            post, saved = self._unsaved[0]
            if self._style.posts:
                self._leased.apply(turns.give_notice, post)
            self._unsaved.popleft()
            saved.set_result(None)
