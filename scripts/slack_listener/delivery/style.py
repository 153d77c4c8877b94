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
    may_react: bool  # The app has the scope for it.

    @property
    def posts(self) -> bool:
        return self.mode != "none"

    @property
    def reacts(self) -> bool:
        return self.mode == "thread+reaction"

    @property
    def can_mark(self) -> bool:
        """Whether a reaction can stand as an answer."""
        return self.posts and self.may_react

    @property
    def final_marks(self) -> set[str]:
        """The reactions that show a request to be finished, as Slack names them in a message."""
        return {each.partition("::")[0] for each in {self.done, self.fail} - {self.ack}}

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
        return [*posts, *self.marks(marked, result)]

    def marks(self, requests: Sequence[Request], result: Result) -> list[Reaction]:
        mark = self.done if result is Result.ANSWERED else self.fail
        marks = []
        for request in requests:
            marks.append(Reaction(request.message.ts, mark, add=True))
            if self.reacts and mark != self.ack:
                marks.append(Reaction(request.message.ts, self.ack, add=False))
        return marks
