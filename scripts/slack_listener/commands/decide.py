"""`!approve` and `!deny`. The edit of the question's post is their answer."""

from slack_listener.approvals import decisions, question
from slack_listener.commands.command import Command, Given, Obeyed

NOTHING_TO_DECIDE = "Nothing was waiting for approval when you wrote that."
NOBODY_DECIDES = "Nobody may decide this: a bot asked for it. Reply in words to take over."
APPROVE_ALONE = (
    "Not approved yet: `!approve` takes no conditions. Send it alone, or say what to change."
)


def _approve(given: Given) -> Obeyed:
    request, objection = given.request, _objection(given)
    if objection is not None:
        return Obeyed(given.thread, objection)
    if request.decision.argument:
        return Obeyed(given.thread, APPROVE_ALONE)
    return Obeyed(decisions.approve(given.thread, request.message.user, [request.id]), "")


def _deny(given: Given) -> Obeyed:
    request, objection = given.request, _objection(given)
    if objection is not None:
        return Obeyed(given.thread, objection)
    user, why = request.message.user, request.decision.argument
    return Obeyed(decisions.deny(given.thread, user, why, [request.id]), "")


def _objection(given: Given) -> str | None:
    """Why this cannot decide anything. A click on a stale button is passed over in silence."""
    approval, request = given.thread.approval, given.request
    if approval is None or not decisions.was_visible(approval, request):
        return "" if request.clicked_action else NOTHING_TO_DECIDE
    if not approval.deciders:
        return NOBODY_DECIDES
    if not decisions.may_decide(approval, request.message.user):
        return f"Only {question.people(approval.deciders)} can decide this."
    return None


APPROVE = Command(
    "approve",
    _approve,
    "`!approve` or `!deny why` decides an action that I asked about",
    is_for_approvers=True,
)
DENY = Command("deny", _deny, is_for_approvers=True)
