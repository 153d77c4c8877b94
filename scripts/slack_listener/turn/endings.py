"""What becomes of a turn when one of its sessions ends."""

from slack_listener import logs
from slack_listener.agent import events, pending
from slack_listener.agent.events import Cause, Ending
from slack_listener.agent.interface import Verdict
from slack_listener.approvals import decisions
from slack_listener.delivery import outbox
from slack_listener.threads import replies, wording
from slack_listener.threads.leased import Desk
from slack_listener.threads.thread import Result, Turn
from slack_listener.times import HOUR_SECONDS

CRASHES_ALLOWED = 3


def conclude(desk: Desk, turn: Turn, ending: Ending | None, over_budget: Cause | None) -> str:
    """Record the ending, and return the word for it that the card shows."""
    turn.running = False
    if desk.thread.turn is not turn:
        return "Stopped"
    match ending:
        case events.Answered(text):
            _answer(desk, turn, text)
            return "Done"
        case events.Waiting(calls) if over_budget:
            desk.thread.verdict = Verdict(pending.action_id(calls), pending.OUT_OF_BUDGET)
        case events.Waiting(calls):
            _ask(desk, turn, calls)
            return "Waiting for approval" if turn.approval else "Carrying on"
        case events.Failed(cause, detail):
            desk.fail(desk.in_turn(), cause, detail)
            return "Failed"
        case events.Died(detail, unreadable):
            desk.thread.conversation = None if unreadable else desk.thread.conversation
            count_crash(desk, turn, detail)
            return "Interrupted"
    if over_budget:
        desk.fail(desk.in_turn(), over_budget)
        return "Out of budget"
    logs.info("turn_paused", thread=desk.key)
    return "Paused"


def count_crash(desk: Desk, turn: Turn, detail: str) -> None:
    turn.running = False
    turn.crashes += 1
    logs.warning("turn_crashed", thread=desk.key, crashes=turn.crashes, detail=detail)
    if turn.crashes >= CRASHES_ALLOWED:
        desk.fail(desk.in_turn(), Cause.CRASHED)


def _answer(desk: Desk, turn: Turn, text: str) -> None:
    files = outbox.gather(desk, turn.requests[0])
    # A reply that came too late for the agent to read gets a turn of its own.
    turn.requests[1:] = [each for each in turn.requests[1:] if each in turn.heard]
    text = desk.voice.quote(text) if text.strip() else wording.NO_ANSWER
    if desk.thread.conversation and (link := desk.services.backend.link(desk.thread.conversation)):
        text += f"\n\n[Open the conversation]({link})"
    replies.finish(desk.thread, desk.voice, desk.in_turn(), Result.ANSWERED, text, desk.now())
    desk.thread.deliveries += files
    logs.info("answered", thread=desk.key, request=turn.requests[0], usd=turn.usage.usd)


def _ask(desk: Desk, turn: Turn, calls: tuple[events.Call, ...]) -> None:
    requests = desk.in_turn()
    if desk.queued() or any(each.id not in turn.heard for each in requests[1:]):
        desk.thread.verdict = Verdict(pending.action_id(calls), pending.SUPERSEDED)
        return
    who = decisions.deciders(requests, desk.settings.approvers)
    expires_at = desk.now() + desk.settings.approval_hours * HOUR_SECONDS
    decisions.ask(desk.thread, turn, desk.voice, calls, who, expires_at)
    logs.info("approval_asked", thread=desk.key, request=turn.requests[0])
