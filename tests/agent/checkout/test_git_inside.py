"""The agent's own git, against a real server that wants a token."""

from dataclasses import replace

import pytest

from slack_listener.agent.checkout.git import Git
from slack_listener.agent.checkout.repositories import Repository
from slack_listener.agent.events import Cause
from tests.support.git import commit, git, git_server, make_origin

TOKEN = "token-of-the-listener"


@pytest.fixture
def url(team, origin):
    with git_server(origin.parent, TOKEN) as served:
        team.repository = Repository(f"{served}/app")
        team.fields = {
            "repositories": (team.repository,),
            "github_url": served,
            "network": (served.removeprefix("http://"),),
        }
        yield served


def give_listener_the_token(team, api_url):
    own = replace(team.backend._settings, github_token=TOKEN, github_api_url=api_url)
    team.backend._settings = team.backend._workplace()._settings = own
    return own


@pytest.mark.parametrize("place", ["overlay", "landlock"])
def test_fetch_needs_no_token_and_push_fails_without_asking_for_one(team, url, origin):
    settings = give_listener_the_token(team, url)
    thread = team.agent.thread()
    assert team.run("env | grep -c of-the-listener", thread, setup=":") == "0"
    commit(origin, subject="two")
    assert team.run("cd repository; git pull -q; git log -1 --format=%s", thread) == "two"
    assert "prompts disabled" in team.run("git -C repository push origin HEAD:mine", thread)
    with Git(settings) as own:
        mirror = own.mirror(team.repository)
    team.run(f"git -C repository push {mirror} HEAD:mine", thread)
    assert [git(each, "branch", "--list", "mine") for each in (origin, mirror)] == ["", ""]


def test_token_is_offered_to_no_other_host(team, url):
    give_listener_the_token(team, "http://127.0.0.1:1")
    failure = team.start("true").ending()
    assert (failure.cause, "prompts disabled" in failure.detail) == (Cause.REPOSITORY, True)


@pytest.mark.parametrize("place", ["overlay", "landlock", "server"])
def test_push_works_when_the_agent_is_given_the_token(team, url, origin, place):
    if place != "server":
        give_listener_the_token(team, url)
    named = "GITHUB_TOKEN=$GITHUB_TOKEN" if place == "server" else ""
    push = f"cd repository; git checkout -qb mine; {named} git push -qu origin mine"
    said = team.run(f"{push}; git pull; echo $GH_HOST", secrets={"GITHUB_TOKEN": TOKEN})
    assert said.splitlines() == ["Already up to date.", url.removeprefix("http://")]
    assert git(origin, "rev-parse", "mine") == git(origin, "rev-parse", "main")


@pytest.mark.parametrize("place", ["overlay", "server"])
def test_several_repositories_are_fetched_each_from_its_own_mirror(team, origin):
    tools = make_origin(origin.with_name("app-tools"), {".openhands/setup.sh": "touch ready"})
    both = (Repository(str(origin), folder="app"), Repository(str(tools), folder="app-tools"))
    team.fields = {
        "repositories": both,
        "environment": {
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": "alias.last",
            "GIT_CONFIG_VALUE_0": "log -1 --format=%s origin/main",
        },
    }
    thread = team.agent.thread()
    assert team.run("ls */ready", thread) == "app-tools/ready"
    for each in (origin, tools):
        commit(each, subject=each.name)
    fetch = "for each in *; do git -C $each fetch -q; git -C $each last; done"
    assert team.run(fetch, thread).split() == ["app", "app-tools"]
