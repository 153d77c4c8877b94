"""The schedule that deploy chooses. The runner is real, and Cloud's quota in front of it is not."""

from contextlib import contextmanager

import pytest

from slack_listener.cli import deploy
from slack_listener.errors import SetupError
from slack_listener.runner import schedule
from slack_listener.runner.quota import Quota
from tests.support.http import http_server


@pytest.mark.parametrize(
    ("mode", "daily", "expected"),
    [
        ("poll", 20, "0 */3 * * *"),
        ("push", 20, "0 */6 * * *"),
        ("poll", 10, "0 */6 * * *"),
        ("poll", 4, "0 */12 * * *"),
        ("poll", 200, "*/15 * * * *"),
        ("poll", None, "*/5 * * * *"),
    ],
)
def test_cloud_default_leaves_half_of_the_days_sandboxes(mode, daily, expected):
    assert schedule.default(mode, Quota(daily)) == expected


def test_limit_too_low_for_any_schedule_is_refused():
    with pytest.raises(SetupError, match=r"limit of 4 sandboxes .* too low for push"):
        schedule.default("push", Quota(4))


@pytest.mark.parametrize(
    ("cron", "expected"),
    [("* * * * *", (1440, 1)), ("0 9-17 * * 1-5", (9, 64 * 60)), ("0 0 1 1 *", None), ("x", None)],
)
def test_pace_is_that_of_the_busiest_day_and_the_longest_gap(cron, expected):
    assert schedule.pace(cron) == expected


@contextmanager
def cloud(runner, quota):
    origin = runner.url.removesuffix("/api/automation")

    def respond(call):
        if call.path != "/api/quota/status":
            return call.forward(origin)
        return quota if call.headers["Authorization"] == f"Bearer {runner.key}" else (401, {})

    with http_server(respond) as url:
        yield {"AUTOMATION_API_URL": f"{url}/api/automation", "AGENT_SERVER_URL": ""}


@pytest.mark.xdist_group("runner")
@pytest.mark.parametrize(
    ("quota", "options", "expected"),
    [
        (
            (200, {"daily_limit": 20}),
            [],
            ["0 */3 * * *", "limit is 20", "starts 8 a day", "wait 3 h", "LOOKBACK_MINUTES=195"],
        ),
        ((503, {}), [], ["0 */3 * * *", "20 a day is assumed"]),
        ((200, {"daily_limit": None}), [], ["*/5 * * * *", "no daily limit", "starts 288 a day"]),
        ((200, {"daily_limit": 20}), ["--schedule", "* * * * *"], ["1,440", "past the limit"]),
        ((404, {}), [], ['"schedule": "* * * * *"']),
    ],
)
def test_deploy_fits_the_quota_and_says_what_it_costs(runner, operator, quota, options, expected):
    with cloud(runner, quota) as variables:
        said = operator.run(deploy, "--dry-run", "--skip-secret-check", *options, **variables)
    assert [each for each in expected if each not in said] == []
    assert ("past the limit" in said) == bool(options)
    assert ("OpenHands Cloud" in said) == (quota[0] != 404)
