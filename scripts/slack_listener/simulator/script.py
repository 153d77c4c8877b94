"""What a model script is given and what it may answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from .loopback import Json


@dataclass(frozen=True)
class Prompt:
    """One chat-completions request."""

    messages: list[Json]
    model: str
    tools: list[str]
    definitions: Sequence[Json] = ()  # These are the tools' whole definitions.

    def tool(self, name: str) -> str:
        """The name under which a tool is offered. An agent-server adds a version to some."""
        return next((each for each in self.tools if each.startswith(f"{name}_v")), name)

    @property
    def system(self) -> str:
        return "\n".join(_texts(self.messages, "system"))

    @property
    def text(self) -> str:
        """Everything that the model can read, its own earlier tool calls included."""
        pieces = []
        for message in self.messages:
            pieces.append(_text(message))
            pieces += [call["function"]["arguments"] for call in message.get("tool_calls") or ()]
        return "\n".join(pieces)

    @property
    def last_user(self) -> str:
        return next(reversed(_texts(self.messages, "user")), "")

    @property
    def results(self) -> list[str]:
        """The tool results since the last user message."""
        return _texts(self._since_last_user(), "tool")

    @property
    def step(self) -> int:
        """How many times the model has replied since the last user message."""
        return len(_texts(self._since_last_user(), "assistant"))

    @property
    def images(self) -> int:
        parts = (part for message in self.messages for part in _parts(message))
        return sum(part["type"] == "image_url" for part in parts)

    def _since_last_user(self) -> list[Json]:
        newest_first = takewhile(lambda message: message["role"] != "user", self.messages[::-1])
        return list(newest_first)[::-1]


@dataclass(init=False)
class Call:
    """A tool call, such as `Call("terminal", command="ls", security_risk="LOW")`."""

    tool: str
    arguments: Json

    def __init__(self, tool: str, /, **arguments: Any) -> None:
        self.tool = tool
        self.arguments = arguments


@dataclass(frozen=True)
class Reply:
    """The model's answer. With a status other than 200, `text` is the error message."""

    text: str = ""
    calls: Sequence[Call] = ()
    status: int = 200
    prompt_tokens: int = 100
    completion_tokens: int = 20
    delay_seconds: float = 0
    finish_reason: str = ""  # It may be "length" or "content_filter", in place of the usual one.
    refusal: str = ""
    reasoning: str = ""  # It is returned in a field of its own.
    error_code: str = ""


type Answer = Reply | str | Call | Sequence[Call]
type Script = Callable[[Prompt], Answer]


def as_reply(answer: Answer) -> Reply:
    match answer:
        case Reply():
            return answer
        case str():
            return Reply(answer)
        case Call():
            return Reply(calls=[answer])
        case _:
            return Reply(calls=answer)


def steps(*items: Answer | Script) -> Callable[[Prompt], Reply]:
    """A script that gives one item a step, then repeats the last.

    It keeps no state, so it serves parallel conversations and resumed ones alike.
    """

    def script(prompt: Prompt) -> Reply:
        item = items[min(prompt.step, len(items) - 1)]
        return as_reply(item(prompt) if callable(item) else item)

    return script


def _parts(message: Json) -> list[Json]:
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _text(message: Json) -> str:
    return "\n".join(part["text"] for part in _parts(message) if part["type"] == "text")


def _texts(messages: list[Json], role: str) -> list[str]:
    return [_text(message) for message in messages if message["role"] == role]
