import pytest

from slack_listener.agent.events import Call
from slack_listener.approvals.risk import ApprovalPolicy


@pytest.mark.parametrize(
    ("command", "asks"),
    [
        ("git push -f", True),
        ("git -C app push origin main --force-with-lease", True),
        ("git push origin \\\n +main", True),
        ("git push origin :old", True),
        ("psql -c 'Drop  Table users'", True),
        ("kubectl -n prod delete ns web", True),
        ("terraform destroy", True),
        ("git push -u origin fix-login", False),
        ("git push origin HEAD:feature --follow-tags", False),
        ("kubectl get pods | grep delete", False),
        ("git log --format=%H", False),
    ],
)
def test_our_patterns_overrule_a_low_rating(command, asks):
    assert (
        ApprovalPolicy("risky").asks([Call("1", "terminal", {"command": command}, "LOW")]) == asks
    )
