"""What surrounds every call to the model: spending, retries, and making sense of the reply."""

from typing import Any

import tenacity
from openhands.sdk.llm import LLMResponse, Message, TextContent
from openhands.sdk.llm.exceptions import FunctionCallValidationError
from openhands.sdk.llm.utils.retry_after import retry_after_seconds

from slack_listener.agent import answers, failures
from slack_listener.agent.embedded.process import responses
from slack_listener.agent.embedded.process.conversation import Conversation
from slack_listener.agent.embedded.process.link import Link, SessionEnded
from slack_listener.agent.embedded.process.model import SUMMARISER, Model
from slack_listener.agent.embedded.wire import LogLine
from slack_listener.agent.events import Cause, Failed, Paused, Retrying, Spent, Usage

RETRY_SECONDS = 120  # No further attempt starts later than this after the first.
CONTINUATIONS = 2
CALLS_CUT = "Your reply was cut off at the length limit, so none of it was run. Take smaller steps."
PROBE = "This is a connection test. Reply with one word."

_REJECTIONS = (Cause.MODEL_REFUSED, Cause.CONVERSATION_REFUSED)

type Options = dict[str, Any]


class TooLong(BaseException):
    """The conversation does not fit. The SDK must not catch this: it would summarise for ever.

    `cause` is how the turn fails if summaries do not help.
    """

    def __init__(self, cause: Cause, detail: str) -> None:
        self.cause = cause
        self.detail = detail


class _CallFailed(Exception):
    def __init__(self, cause: Cause, detail: str, retry_after_seconds: float = 0) -> None:
        self.cause = cause
        self.detail = detail
        self.retry_after_seconds = retry_after_seconds


class ModelCalls:
    def __init__(self, link: Link, conversation: Conversation, allowance: Usage | None) -> None:
        self._link = link
        self._conversation = conversation
        self._allowance = allowance
        self._spent_before = conversation.spent()

    def make(self, model: Model, messages: list[Message], options: Options) -> LLMResponse:
        try:
            if model.usage_id == SUMMARISER:
                return self._summary(model, messages, options)
            response = self._repeated_if_rejected(model, messages, options)
        except _CallFailed as failed:
            cause = self._true_cause(failed, model, messages, options)
            # Providers have countless words for "too long", so any refused history may be that.
            if cause in (Cause.MODEL_WINDOW, Cause.CONVERSATION_REFUSED):
                raise TooLong(cause, failed.detail) from failed
            raise SessionEnded(Failed(cause, failed.detail)) from failed
        if responses.is_cut(response):
            return self._completed(response, model, messages, options)
        return responses.without_reasoning(response)

    def _repeated_if_rejected(
        self, model: Model, messages: list[Message], options: Options
    ) -> LLMResponse:
        """Some providers reject a call for what the model wrote, which differs the next time."""
        try:
            return self._call(model, messages, options)
        except _CallFailed as failed:
            if failed.cause not in _REJECTIONS:
                raise
            self._link.report(LogLine("model_retried", {"detail": failed.detail}))
        return self._call(model, messages, options)

    def _summary(self, model: Model, messages: list[Message], options: Options) -> LLMResponse:
        """After an ordinary exception, the SDK asks for less or does without the summary."""
        try:
            response = responses.without_reasoning(self._call(model, messages, options))
        except _CallFailed as failed:
            if failed.cause in (*_REJECTIONS, Cause.MODEL_WINDOW, Cause.MODEL_DECLINED):
                raise ValueError(failed.detail) from failed
            raise SessionEnded(Failed(failed.cause, failed.detail)) from failed
        if not responses.text(response).strip():
            raise ValueError("the summary was empty")
        return response

    def _completed(
        self, first: LLMResponse, model: Model, messages: list[Message], options: Options
    ) -> LLMResponse:
        """Continue a cut reply. If that does not finish it, mark it."""
        if first.message.tool_calls:
            raise FunctionCallValidationError(CALLS_CUT)
        text = answers.without_reasoning(responses.text(first))
        if not text.strip():
            return responses.with_text(first, "")  # The SDK asks again after an empty reply.
        may_be_reasoning = text == responses.text(first)
        for _ in range(CONTINUATIONS):
            so_far = responses.with_text(first, text).message
            request = _from_user(answers.request_for_the_rest(text))
            rest = self._try(model, [*messages, so_far, request], options)
            more = answers.without_reasoning(responses.text(rest)) if rest else ""
            if not rest or rest.message.tool_calls or more.strip() in ("", text.strip()):
                break
            if may_be_reasoning and answers.end_of_unopened_reasoning(responses.text(rest)):
                text, may_be_reasoning = more, False  # The cut fell before the answer began.
            else:
                text = answers.joined(text, more)
            if not responses.is_cut(rest):
                return responses.with_text(first, text)
        return responses.with_text(first, answers.marked_as_cut(text))

    def _true_cause(
        self, failed: _CallFailed, model: Model, messages: list[Message], options: Options
    ) -> Cause:
        """If the same call passes without the history, the history is what was refused."""
        if failed.cause not in _REJECTIONS:
            return failed.cause
        passes = self._try(model, [messages[0], _from_user(PROBE)], options)
        return Cause.CONVERSATION_REFUSED if passes else Cause.MODEL_REFUSED

    def _try(self, model: Model, messages: list[Message], options: Options) -> LLMResponse | None:
        """Make a call that the turn can do without. It returns None if that fails."""
        try:
            return self._call(model, messages, options)
        except _CallFailed, FunctionCallValidationError, SessionEnded:
            self._link.check()
            return None

    def _call(self, model: Model, messages: list[Message], options: Options) -> LLMResponse:
        """Newer Claude models bind thinking to all before it, which a summary or a new tool alters.

        Only the provider knows when that has happened, and its refusal costs nothing.
        """
        conversation = self._conversation
        try:
            return self._retried(model, conversation.without_dropped_thinking(messages), options)
        except _CallFailed as failed:
            if not responses.is_about_thinking(failed.detail):
                raise
        conversation.drop_thinking(messages)
        return self._retried(model, conversation.without_dropped_thinking(messages), options)

    def _retried(self, model: Model, messages: list[Message], options: Options) -> LLMResponse:
        backoff = tenacity.wait_exponential(
            model.retry_multiplier, min=model.retry_min_wait, max=model.retry_max_wait
        )
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(
                lambda error: isinstance(error, _CallFailed) and error.cause in failures.PASSING
            ),
            wait=lambda state: max(backoff(state), _failure(state).retry_after_seconds),
            stop=tenacity.stop_after_attempt(model.attempts)
            | tenacity.stop_before_delay(RETRY_SECONDS),
            before_sleep=self._announce_retry,
            sleep=self._link.sleep,
            reraise=True,
        )
        return retrying(self._attempt, model, messages, options)

    def _announce_retry(self, state: tenacity.RetryCallState) -> None:
        self._link.report(LogLine("model_retried", {"detail": _failure(state).detail}))
        self._link.report(Retrying())

    def _attempt(self, model: Model, messages: list[Message], options: Options) -> LLMResponse:
        self._link.check()
        spent = self._conversation.spent().since(self._spent_before)
        if self._link.wants_pause or (self._allowance and spent.reaches(self._allowance)):
            raise SessionEnded(Paused())
        call = model.begin(messages, options)
        try:
            response = self._link.wait(call)
        except FunctionCallValidationError:
            raise  # The SDK tells the model what it got wrong.
        except Exception as error:
            detail, wait = responses.describe(error), retry_after_seconds(error.__cause__ or error)
            raise _CallFailed(failures.cause_of(detail), detail, wait) from error
        finally:
            call.cancel()
            self._link.report(Spent(self._conversation.spent()))
        refusal = responses.refusal(response)
        if refusal:
            raise _CallFailed(Cause.MODEL_DECLINED, refusal)
        return response


def _failure(state: tenacity.RetryCallState) -> _CallFailed:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, _CallFailed)
    return error


def _from_user(text: str) -> Message:
    return Message(role="user", content=[TextContent(text=text)])
