"""The SDK's model, with every call routed through `model_calls`."""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine, Mapping, Sequence
from concurrent.futures import Future
from functools import cache
from itertools import groupby
from typing import Any

from openhands.sdk.llm import LLM, LLMResponse, Message, TextContent
from pydantic import PrivateAttr

from slack_listener import background
from slack_listener.settings import model as model_settings

# The waits between attempts are 2, 4, 8, 16 and 30 s. A hung call is reported after four minutes.
DEFAULTS = {
    "timeout": 240,
    "num_retries": 6,
    "retry_multiplier": 2,
    "retry_min_wait": 2,
    "retry_max_wait": 30,
}
SUMMARISER = "condenser"  # The summaries' costs are stored under this name.
BYTES_PER_TOKEN = 3  # This is low for prose and code, so that a summary comes early, not late.
IMAGE_TOKENS = 1_600
TOOL_TOKENS = 2_000

type Route = Callable[["Model", list[Message], dict[str, Any]], LLMResponse]

_shared = threading.Lock()


class Model(LLM):
    # In the SDK's own field these, which may hold a key, would be saved with the conversation.
    _headers: dict[str, str] = PrivateAttr(default_factory=dict)
    _attempts: int = PrivateAttr(1)
    _routes: list[Route] = PrivateAttr(default_factory=list)  # Copies of the model share the list.

    @property
    def attempts(self) -> int:
        return self._attempts

    def route_through(self, route: Route) -> None:
        self._routes[:] = [route]

    def generate(self, messages: list[Message], *_: Any, **options: Any) -> LLMResponse:
        return self._routes[0](self, _in_call_order(messages), options)

    def begin(self, messages: list[Message], options: dict[str, Any]) -> Future[LLMResponse]:
        """Make one attempt. Cancelling the future drops its connection."""
        headers: dict[str, Any] = {"extra_headers": {**self._headers}} if self._headers else {}
        return _on_shared_loop(self.agenerate(messages, **options, **headers))

    def get_token_count(self, messages: list[Message], *_: Any, **__: Any) -> int:
        """It estimates, as the SDK would tokenize the whole conversation before every step."""
        return TOOL_TOKENS + sum(map(_tokens_in, messages))


def load(variables: Mapping[str, str]) -> Model:
    _export_credentials(variables)
    fields = {**DEFAULTS, **model_settings.fields(variables)}
    headers = fields.pop("extra_headers", {})
    model = Model(**{**fields, "num_retries": 0, "usage_id": "default", "stream": False})
    model._attempts = max(1, fields["num_retries"])
    model._headers = headers
    return model


def text_of(content: Sequence[object]) -> str:
    return "".join(part.text for part in content if isinstance(part, TextContent))


def _in_call_order(messages: list[Message]) -> list[Message]:
    """The SDK answers an invalid call ahead of the others, which some providers refuse."""
    calls = (call for each in messages for call in each.tool_calls or ())
    order: dict[str | None, int] = {call.id: position for position, call in enumerate(calls)}
    ordered: list[Message] = []
    for _, run in groupby(messages, lambda each: each.role):
        ordered += sorted(run, key=lambda each: order.get(each.tool_call_id, 0))
    return ordered


def _tokens_in(message: Message) -> int:
    texts = [text_of(message.content), *(call.arguments for call in message.tool_calls or ())]
    images = sum(len(getattr(part, "image_urls", ())) for part in message.content)
    size = sum(len(text.encode(errors="replace")) for text in texts)
    return size // BYTES_PER_TOKEN + images * IMAGE_TOKENS


def _export_credentials(variables: Mapping[str, str]) -> None:
    """The providers' libraries read these from the environment, which no sandbox inherits."""
    with _shared:
        for name in filter(model_settings.is_credential, {*os.environ, *variables}):
            if name in variables:
                os.environ[name] = variables[name]
            else:
                del os.environ[name]


def _on_shared_loop[T](call: Coroutine[Any, Any, T]) -> Future[T]:
    with _shared:
        return asyncio.run_coroutine_threadsafe(call, _loop())


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """litellm pools connections by event loop, so with one loop every conversation shares them."""
    loop = asyncio.new_event_loop()
    background.start("model calls", loop.run_forever)
    return loop
