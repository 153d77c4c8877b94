from urllib.parse import urlsplit

import pytest


def test_listed_hosts_are_reached_through_the_proxy(doctor, listener, slack, closed_port):
    up, down = urlsplit(slack.url).netloc, f"127.0.0.1:{closed_port}"
    listener.env["AGENT_NETWORK"] = up
    assert f"a command reaches {up}" in doctor("ok")
    listener.configure(f'[channels.ops]\nnetwork = ["{up}", "{down}", "*.example.com"]')
    [failure, reason] = doctor().splitlines()
    assert failure.startswith(f"[channels.ops]: A command cannot reach {down}.")
    assert "refused" in reason


def test_slack_stands_for_public_hosts(doctor, slack):
    assert "no host was tried" in doctor("ok")
    assert "reaches public hosts" in doctor(
        "ok", AGENT_NETWORK=f"public,{urlsplit(slack.url).netloc}"
    )


@pytest.mark.parametrize("settings", [{"AGENT_ENV": "PATH=/nowhere"}, {"AGENT_MEMORY_MB": "1"}])
def test_sandbox_in_which_nothing_can_run_fails(doctor, settings):
    assert "A command cannot run" in doctor(**settings)


@pytest.mark.parametrize(
    "settings", [{"AGENT_CONFINEMENT": "off"}, {"AGENT_NETWORK": "none"}, {"AGENT_NETWORK": "host"}]
)
def test_sound_set_up_passes_whatever_confines_it(doctor, settings):
    assert doctor(AGENT_SETUP="true", **settings) == ""
