"""`!approve` and `!deny`. The edit of the question's post is their answer."""

from slack_listener.approvals import decisions
from slack_listener.commands.arguments import means_all
from slack_listener.commands.command import Command, Given, Obeyed
from slack_listener.slack.message import is_user_group
from slack_listener.threads.request import Request
from slack_listener.threads.thread import AwaitingApproval

NOTHING_TO_DECIDE = "Nothing was waiting for approval when you wrote that."
NOBODY_DECIDES = "Nobody may decide this: a bot asked for it. Reply in words to take over."
APPROVE_ALONE = (
    "Not approved yet: `!approve` takes no conditions. Send it alone, or say what to change."
)
YES_IS_NO_DECISION = (
    "Nothing is decided yet. Reply `!approve` to let it run, `!approve all` for the rest of this "
    "turn, or `!deny why`."
)


def hint_for(request: Request, approval: AwaitingApproval | None) -> str:
    """The answer to a bare "yes" while an action waits. For any other reply it is ""."""
    if not (approval and approval.deciders and request.decision.is_bare_yes):
        return ""
    is_decider = decisions.is_from_decider(approval, request)
    return YES_IS_NO_DECISION if is_decider else _only_deciders(approval)


def _only_deciders(approval: AwaitingApproval) -> str:
    """A whole group is notified by the question alone, and not each time that someone tries."""
    named = ("the approvers' group" if is_user_group(x) else f"<@{x}>" for x in approval.deciders)
    return f"Only {' or '.join(dict.fromkeys(named))} can decide this."


def _approve(given: Given) -> Obeyed:
    request, objection = given.request, _objection(given)
    if objection is not None:
        return Obeyed(given.thread, objection)
    if means_all(request.decision.argument):
        return Obeyed(decisions.approve_all(given.thread, request.message.user, [request.id]), "")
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
    if not decisions.is_from_decider(approval, request):
        return _only_deciders(approval)
    return None


APPROVE = Command(
    "approve",
    _approve,
    "`!approve` or `!deny why` decides an action that I asked about, and `!approve all` also "
    "covers the rest of the turn",
    is_for_approvers=True,
)
DENY = Command("deny", _deny, is_for_approvers=True)
