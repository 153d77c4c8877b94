"""How the listener speaks in one channel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from slack_listener.delivery.splitting import split
from slack_listener.slack import markup
from slack_listener.threads import markers
from slack_listener.threads.request import Request
from slack_listener.threads.thread import Delivery, Post, Reaction, Result


@dataclass(frozen=True)
class ReplyStyle:
    mode: str
    ack: str
    done: str
    fail: str
    mask: Callable[[str], str]

    @property
    def posts(self) -> bool:
        return self.mode != "none"

    @property
    def reacts(self) -> bool:
        return self.mode == "thread+reaction"

    def quote(self, untrusted: str) -> str:
        """Words from the model or a person, made safe to post."""
        return markup.inert(self.mask(untrusted))

    def answer(self, requests: Sequence[Request], result: Result, text: str) -> list[Delivery]:
        """What gives these requests their one answer."""
        lead, others = requests[0].id, tuple(each.id for each in requests[1:])
        parts = split(text) if self.posts else []
        posts = [
            Post(markers.answer(lead, number), part, others) for number, part in enumerate(parts)
        ]
        marked = [each for each in requests if self.reacts and not each.decision.command]
        return [*posts, *(item for each in marked for item in self._marks(each, result))]

    def _marks(self, request: Request, result: Result) -> list[Reaction]:
        ts, mark = request.message.ts, self.done if result is Result.ANSWERED else self.fail
        removal = [] if mark == self.ack else [Reaction(ts, self.ack, add=False)]
        return [Reaction(ts, mark, add=True), *removal]
