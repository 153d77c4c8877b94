"""How the listener's own git signs in."""

from contextlib import suppress

import pytest

from slack_listener.agent.checkout.git import Git
from slack_listener.agent.checkout.repositories import CheckoutFailed, Repository
from slack_listener.settings import load
from tests.support.git import git_server

TOKEN = "the-hosts-token"


@pytest.fixture
def host(origin):
    with git_server(origin.parent, TOKEN) as url:
        yield url


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """The file in which the operator's git keeps every password that has worked."""
    file, config = tmp_path / "passwords", tmp_path / "gitconfig"
    file.touch()
    config.write_text(f"[credential]\nhelper = store --file {file}\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config))
    return file


@pytest.fixture
def fetch(host, tmp_path):
    def fetched(token):
        given = {"SLACK_STATE_DIR": str(tmp_path), "GITHUB_API_URL": f"{host}/api/v3"}
        with Git(load(given | {"GITHUB_TOKEN": token})) as git:
            return git.update(Repository(f"{host}/app")).branch

    return fetched


def account(host, password):
    return host.replace("://", f"://x-access-token:{password}@") + "\n"


def test_token_is_not_left_among_the_operators_passwords(fetch, stored):
    assert fetch(TOKEN) == "main"
    assert stored.read_text() == ""


def test_operators_own_password_comes_first(fetch, stored, host):
    stored.write_text(account(host, TOKEN))
    assert fetch("a-token-for-another-repository") == "main"


def test_token_takes_over_once_the_operators_password_has_been_refused(fetch, stored, host):
    stored.write_text(account(host, "expired"))
    with suppress(CheckoutFailed):
        fetch(TOKEN)
    assert fetch(TOKEN) == "main"
