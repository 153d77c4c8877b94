"""Only a finished answer is one, and a model's failure has its true cause."""

import pytest

from slack_listener.agent import answers, failures
from slack_listener.agent.events import Answered, Cause, Paused, Retrying, Spent, Usage
from slack_listener.simulator import Call, Reply, steps
from tests.support.listener import run

on_both = pytest.mark.parametrize("agent", ["host", "runner"], indirect=True)

CUT = "Safe to wipe: every host in rack 4 except"
TOO_LONG = Reply("request (6569 tokens) exceeds the available context size (4096)", status=400)
QUICK_RETRIES = {"LLM_NUM_RETRIES": "3", "LLM_RETRY_MIN_WAIT": "0", "LLM_RETRY_MAX_WAIT": "0"}


def remembers(prompt):
    return f"Remembers: {'the first question' in prompt.text and 'The answer.' in prompt.text}"


@on_both
def test_each_failure_has_its_cause_and_the_conversation_is_whole_afterwards(agent, model):
    cases = [
        (Reply("Your credit balance is too low.", status=400), Cause.MODEL_CREDIT),
        (
            Reply("You exceeded your current quota, check your plan.", status=429),
            Cause.MODEL_CREDIT,
        ),
        (Reply("Insufficient Balance", status=402), Cause.MODEL_CREDIT),
        (Reply("Your prepayment credits are depleted.", status=429), Cause.MODEL_CREDIT),
        (Reply("Your team doesn't have any credits yet.", status=403), Cause.MODEL_CREDIT),
        (Reply("Key limit exceeded (total limit).", status=403), Cause.MODEL_CREDIT),
        (Reply("You exceeded your current quota.\nRetry in 12s.", status=429), Cause.MODEL_BUSY),
        (Reply("Authentication service is down.", status=503), Cause.MODEL_UNAVAILABLE),
        (Reply("The fallback gave NotFoundError.", status=500), Cause.MODEL_UNAVAILABLE),
        (Reply("Your input was flagged for violence.", status=403), Cause.MODEL_DECLINED),
        (Reply("The model has been decommissioned.", status=400), Cause.MODEL_UNKNOWN),
        (Reply("Wrong key.", status=401), Cause.MODEL_AUTH),
        (Reply("No such model.", status=404), Cause.MODEL_UNKNOWN),
        (Reply("Slow down.", status=429), Cause.MODEL_BUSY),
        (Reply("Unsupported parameter: seed.", status=400), Cause.MODEL_REFUSED),
        *((Reply("Upstream.", status=n), Cause.MODEL_UNAVAILABLE) for n in (502, 520, 524, 529)),
        (Reply(refusal="I cannot help with that."), Cause.MODEL_DECLINED),
        (Reply(finish_reason="content_filter"), Cause.MODEL_DECLINED),
        (Reply("Output blocked by content filtering policy", status=400), Cause.MODEL_DECLINED),
    ]
    is_embedded = not agent.thread().conversation.server
    for reply, cause in cases:
        if cause is Cause.MODEL_DECLINED and reply.status == 200 and not is_embedded:
            continue  # A server takes these for empty replies.
        thread = agent.thread()
        model.script = steps("The answer.")
        thread.ask("the first question")
        model.script = steps(reply)
        failed = thread.ask("more")
        agent.backend.cancel(thread.conversation)
        assert (reply, failed.cause) == (reply, cause), failed.detail
        assert reply.text in failed.detail or not is_embedded
        assert cause not in failures.DISCARDS_CONVERSATION
        model.script = remembers
        assert thread.ask("and now?") == Answered("Remembers: True")


def test_every_cause_has_a_notice_of_its_own():
    assert len({failures.NOTICES[cause] for cause in Cause}) == len(Cause)
    assert failures.REMEDIES.keys() >= failures.NEEDS_OPERATOR


def test_conversation_is_blamed_only_if_the_call_passes_without_it(agent, model):
    model.script = lambda prompt: Reply("Nope.", status=400) if "poison" in prompt.text else "Fine."
    failed = agent.thread().ask("poison")
    assert failed.cause is Cause.CONVERSATION_REFUSED
    assert "Nope." in failed.detail
    model.script = steps(Reply("messages[0].role does not support 'system'.", status=400))
    assert agent.thread().ask().cause is Cause.MODEL_REFUSED


@pytest.mark.parametrize("status", [400, 413])
def test_refused_history_is_summarised_whatever_the_providers_words(agent, model, status):
    def script(prompt):
        if not prompt.tools:
            return "A summary."
        if "bulky" in prompt.text:
            return Reply("Nope.", status=status)
        return f"Summarised: {'A summary.' in prompt.text}"

    model.script = script
    assert agent.thread().ask("bulky") == Answered("Summarised: True")


def test_one_rejection_costs_neither_the_conversation_nor_a_summary(agent, model):
    rejection = Reply("Failed to call a function.", status=400, error_code="tool_use_failed")
    model.script = lambda prompt: rejection if len(model.prompts) == 1 else "Fine."
    assert agent.thread().ask() == Answered("Fine.")
    assert len(model.prompts) == 2


@on_both
def test_summaries_that_do_not_help_are_given_up(agent, model):
    model.script = lambda prompt: TOO_LONG if prompt.tools else "A summary."
    assert agent.thread().ask().cause is Cause.MODEL_WINDOW
    assert len(model.prompts) < 50  # A server works on until it is seen to be in a loop.


@pytest.mark.parametrize("summary", ["A summary.", TOO_LONG])
def test_summaries_that_did_not_help_are_undone(agent, model, summary):
    thread = agent.thread()
    thread.ask("the first question")
    model.script = lambda prompt: TOO_LONG if prompt.tools else summary
    assert thread.ask("more").cause is Cause.MODEL_WINDOW
    assert len(model.prompts) < 10
    model.script = remembers
    assert thread.ask("with a larger window") == Answered("Remembers: True")


def test_stated_window_that_the_prompt_does_not_fit_is_told(agent, model):
    assert agent.thread().ask(llm={"LLM_MAX_INPUT_TOKENS": "1000"}).cause is Cause.MODEL_WINDOW
    assert len(model.prompts) < 10


def test_conversation_that_outgrows_the_window_is_summarised(agent, model):
    def script(prompt):
        if not prompt.tools:
            return "<think>private</think>A summary."
        return TOO_LONG if "x" * 9_000 in prompt.text else f"Fits: {'private' not in prompt.text}"

    model.script = script
    assert agent.thread().ask("x" * 9_000) == Answered("Fits: True")


@pytest.mark.parametrize(
    "summary", [Reply("Nope.", status=400), Reply(refusal="No."), "<think>only this</think>"]
)
def test_conversation_goes_on_whole_if_its_summary_is_refused_or_empty(agent, model, summary):
    def script(prompt):
        if not prompt.tools:
            return summary
        thoughts = [Call("think", thought=f"idea {prompt.step}.{n}") for n in range(9)]
        return thoughts if prompt.step < 6 else f"Whole: {'idea 1.0' in prompt.text}"

    model.script = script
    assert agent.thread().ask() == Answered("Whole: True")
    assert [each for each in model.prompts if not each.tools]


@on_both
def test_half_of_a_surrogate_pair_in_a_request_costs_no_answer(agent, model):
    assert agent.thread().ask("question \ud83d") == Answered("The answer.")
    assert "question ?" in model.prompts[0].last_user


def test_passing_failure_is_retried_and_reported(agent, model):
    model.script = lambda prompt: Reply(status=524) if len(model.prompts) < 3 else "Back."
    running = agent.thread().start("hello", llm=QUICK_RETRIES)
    assert running.ending() == Answered("Back.")
    assert len(running.seen(Retrying)) == 2


def test_lasting_failure_is_not_retried(agent, model):
    model.script = steps(Reply("See your plan.", status=429, error_code="insufficient_quota"))
    assert agent.thread().ask(llm=QUICK_RETRIES).cause is Cause.MODEL_CREDIT
    assert len(model.prompts) == 1


def test_hung_model_is_given_up(agent, model):
    model.script = steps(Reply("Too late.", delay_seconds=600))
    assert agent.thread().ask(llm={"LLM_TIMEOUT": "1"}).cause is Cause.MODEL_UNAVAILABLE


def test_cut_answer_is_continued(agent, model):
    cut = Reply(CUT, finish_reason="length")
    model.script = lambda prompt: " db-7." if CUT in prompt.text else cut
    running = agent.thread().start("which?")
    assert running.ending() == Answered(f"{CUT} db-7.")
    assert running.spent.tokens == 240


@on_both
def test_answer_that_stays_cut_is_marked(agent, model):
    model.script = steps(Reply(CUT, finish_reason="length", completion_tokens=50))
    answer = agent.thread().ask(llm={"LLM_MAX_OUTPUT_TOKENS": "50"})
    assert answer == Answered(answers.marked_as_cut(CUT))


def test_reply_that_the_provider_broke_off_is_marked(agent, model):
    for reason in ("model_context_window_exceeded", "error", "model_length", "abort"):
        model.script = steps(Reply(CUT, finish_reason=reason))
        assert agent.thread().ask() == Answered(answers.marked_as_cut(CUT)), reason


@pytest.mark.parametrize(
    ("first", "whole"), [("private, so", "Yes."), ("private</think>Well: ", "Well: Yes.")]
)
def test_cut_reply_shows_no_reasoning_that_lacks_its_opening_tag(agent, model, first, whole):
    cut = Reply(first, finish_reason="length")
    model.script = lambda prompt: "more.\n</think>\nYes." if "cut off" in prompt.last_user else cut
    assert agent.thread().ask() == Answered(whole)


def test_calls_of_a_cut_reply_do_not_run(agent, model):
    cut = Reply(calls=[run("touch half")], finish_reason="length")
    model.script = lambda prompt: "Smaller." if "cut off" in prompt.last_user else cut
    thread = agent.thread()
    assert thread.ask() == Answered("Smaller.")
    assert not (thread.folder / "work/half").exists()


def test_text_that_a_filter_stopped_is_no_answer(agent, model):
    model.script = steps(Reply("First, take", finish_reason="content_filter"))
    assert agent.thread().ask().cause is Cause.MODEL_DECLINED


@on_both
def test_reasoning_never_shows(agent, model):
    for reply in (
        Reply("Yes.", reasoning="private"),
        "private\n</think>\nYes.",
        Call("finish", message="<think>private</think>Yes."),
    ):
        model.script = steps(reply)
        assert agent.thread().ask() == Answered("Yes.")


def test_model_that_only_reasons_is_given_up(agent, model):
    model.script = steps(Reply("<think>private and endless", finish_reason="length"))
    assert agent.thread().ask().cause is Cause.STUCK


def costly_thought(model):
    """Each costs $2.50, as does a summary."""
    return lambda prompt: Reply(
        calls=[Call("think", thought=f"idea {len(model.prompts)}")], prompt_tokens=1_000_000
    )


def test_loop_of_thoughts_stops_at_the_allowance(agent, model):
    model.script = costly_thought(model)
    running = agent.thread().start("ponder", allowance=Usage(10, 1))
    assert running.ending() == Paused()
    assert (len(model.prompts), round(running.spent.usd)) == (4, 10)


@on_both
def test_loop_of_thoughts_reports_its_spending_and_obeys_a_pause(agent, model):
    model.script, model.delay_seconds = costly_thought(model), 0.5
    running = agent.thread().start("ponder")
    while not running.seen(Spent) or running.spent.usd < 5:
        running.wait_for(Spent)
    running.session.pause()
    assert running.ending() == Paused()
    assert len(model.prompts) < 12


def test_summary_counts_towards_the_allowance(agent, model):
    model.script = lambda p: TOO_LONG if p.tools else Reply("Short.", prompt_tokens=1_000_000)
    running = agent.thread().start("hello", allowance=Usage(2, 1))
    assert running.ending() == Paused()
    assert [bool(each.tools) for each in model.prompts] == [True, False]
    assert running.spent.usd > 2
