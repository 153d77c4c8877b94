"""`!status`."""

from slack_listener.agent.events import Usage
from slack_listener.commands.command import Command, Given, Obeyed
from slack_listener.threads.thread import AwaitingApproval, Cancelling, Running, Turn
from slack_listener.threads.wording import cost, duration, effort

IDLE = "Idle."


def _status(given: Given) -> Obeyed:
    thread = given.thread
    text = describe(thread.turn, given.now) if thread.turn else IDLE
    finished = [each.turn for each in thread.outcomes if each.turn]
    if finished:
        spent = cost(sum((each.usage for each in finished), Usage()))
        text += f" Turns finished here: {len(finished)}, for {spent}."
    return Obeyed(thread, text + (" This thread is muted." if thread.muted else ""))


def describe(turn: Turn, now: float) -> str:
    match turn.state:
        case AwaitingApproval(expires_at=expires_at):
            return f"Waiting for approval, for up to {duration(expires_at - now)} more."
        case Running():
            return f"Working: {effort(turn.steps, now - turn.started_at, turn.usage)}."
        case Cancelling():
            return "Trying to stop the agent."
    return "Waiting for a free place."


STATUS = Command("status", _status, "`!status` says what I am doing")
