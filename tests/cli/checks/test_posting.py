import pytest

from slack_listener.cli.checks import posting


@pytest.fixture
def doctor(cli):
    """The findings of --post, by level."""

    def run(channel="#ops"):
        found = {"ok": [], "warn": [], "fail": []}
        for each in cli("doctor", "--json", "--skip-model", "--post", channel).json:
            if each["check"] in ("post", "marker", "card", "upload", "clean-up"):
                found[each["level"]].append(f"{each['check']}: {each['text']}")
        return found

    return run


def is_clean(slack):
    return not (slack.uploads or any(each.messages for each in slack.channels.values()))


def test_everything_is_tried_and_nothing_is_left(doctor, slack):
    found = doctor()
    checks = [each.partition(":")[0] for each in found["ok"]]
    assert checks == ["post", "marker", "card", "card", "upload", "clean-up"]
    assert is_clean(slack) and slack.pings == []


def test_a_marker_that_slack_drops_is_a_failure(doctor, slack):
    slack.hooks.append(lambda _, method, args: "markdown_text" in args and args.pop("metadata", 0))
    [failure] = doctor()["fail"]
    assert "dropped an answer's metadata" in failure
    assert is_clean(slack)


def test_posts_that_never_show_are_a_failure_and_are_still_deleted(doctor, slack, monkeypatch):
    monkeypatch.setattr(posting, "PAUSES_SECONDS", (0, 0))
    slack.post_visibility_lag_seconds = 600
    assert [each.partition(":")[0] for each in doctor()["fail"]] == ["marker", "upload"]
    assert is_clean(slack)


@pytest.mark.parametrize(
    ("method", "fault", "times", "level", "words"),
    [
        ("chat.postMessage", "restricted_action", 1, "fail", "post: chat.postMessage: restricted"),
        ("chat.postMessage", "drop_after", 2, "fail", "marker: chat.postMessage: no answer"),
        ("chat.startStream", "feature_not_enabled", 1, "warn", "card: Cards will be edited"),
        ("upload", "503", 1, "fail", "upload: file upload: HTTP 503"),
    ],
)
def test_a_fault_is_named_and_leaves_nothing(doctor, slack, method, fault, times, level, words):
    slack.fail(method, fault, times=times)
    [finding] = doctor()[level]
    assert finding.startswith(words)
    assert is_clean(slack)


def test_what_cannot_be_deleted_is_reported(doctor, slack, listener):
    slack.fail("chat.delete", "cant_delete_message", times=None)
    [warning] = doctor(listener.channel)["warn"]
    assert "by hand" in warning


def test_an_unknown_channel_is_named(doctor):
    [failure] = doctor("#nowhere")["fail"]
    assert "no channel #nowhere" in failure


def test_emoji_that_slack_does_not_know_is_named(cli, slack):
    slack.fail("reactions.add", "invalid_name", when=lambda args: args["name"] == "eyez")
    settings = {"SLACK_REPLY_MODE": "thread+reaction", "SLACK_ACK_REACTION": "eyez"}
    ran = cli("doctor", "--skip-model", "--post", "#ops", **settings)
    assert "SLACK_ACK_REACTION: there is no :eyez:" in ran.out
    assert ":white_check_mark: can be added" in ran.out
