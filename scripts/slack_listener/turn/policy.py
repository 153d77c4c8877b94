"""Gathering what decides, for one session, which actions wait for a person."""

from functools import partial

from slack_listener.agent.checkout import mirrors
from slack_listener.agent.checkout.repositories import repositories_of
from slack_listener.agent.interface import Isolation
from slack_listener.approvals import risk
from slack_listener.settings import Settings
from slack_listener.threads.leased import LeasedThread
from slack_listener.turn.toolbox import Toolbox


def policy_for(
    leased: LeasedThread, settings: Settings, isolation: Isolation, toolbox: Toolbox
) -> risk.ApprovalPolicy:
    return risk.ApprovalPolicy(
        risk.level_for(settings.approval, isolation),
        unasked=toolbox.read_only,
        is_sandboxed=isolation is Isolation.SANDBOX,
        contained=toolbox.contained,
        # An unconfined command can read the listener's tokens, so no list lets one through.
        never_ask=() if isolation is Isolation.MISSING else settings.never_ask,
        always_ask=settings.always_ask,
        default_branches=partial(_default_branches, settings),
        outlasts_turn=toolbox.outlasts_turn if toolbox.may_outlast_turn else None,
        is_rest_approved=partial(_is_rest_approved, leased),
    )


def _default_branches(settings: Settings) -> list[str]:
    """The branch that a channel starts its threads from counts as one too."""
    repositories = repositories_of(settings)
    defaults = [mirrors.default_branch(settings.state_dir, each) for each in repositories]
    return [*defaults, *(each.branch for each in repositories)]


def _is_rest_approved(leased: LeasedThread) -> bool:
    turn = leased.thread.turn
    return bool(turn and turn.approved_by)
