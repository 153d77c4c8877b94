import argparse
import os
import secrets

import pytest

from slack_listener.cli import undeploy


@pytest.fixture
def verb(monkeypatch, tmp_path, capsys):
    """Run a verb with only these variables set, and return what it printed."""
    (tmp_path / ".env").touch()

    def run(module, *arguments, **variables):
        parser = argparse.ArgumentParser()
        module.add_arguments(parser)
        with monkeypatch.context() as patch:
            environ = {"SLACK_LISTENER_ENV_FILE": str(tmp_path / ".env"), **variables}
            patch.setattr(os, "environ", environ)
            assert module.run(parser.parse_args(arguments)) == 0
        return capsys.readouterr().out

    return run


class Operator:
    """Someone with the real runner's keys, who deploys under a name of their own."""

    def __init__(self, runner, verb):
        self.name = f"listener-{secrets.token_hex(3)}"
        self._runner, self._verb = runner, verb

    def run(self, module, *arguments, **variables):
        access = {
            "AUTOMATION_API_URL": self._runner.url,
            "AUTOMATION_API_KEY": self._runner.key,
            "AGENT_SERVER_URL": self._runner.agent_url,
            "SESSION_API_KEY": self._runner.agent_key,
        }
        return self._verb(module, "--name", self.name, *arguments, **access | variables)

    def automations(self):
        """Theirs, by what follows their name: "" is the listener."""
        listing = self._runner.call("GET", "/v1?limit=100")["automations"]
        return {
            each["name"].removeprefix(self.name): each
            for each in listing
            if each["name"].startswith(self.name)
        }

    def webhook_url(self):
        webhooks = self._runner.call("GET", "/v1/webhooks")["webhooks"]
        return next((each["webhook_url"] for each in webhooks if each["source"] == self.name), None)


@pytest.fixture
def operator(runner, verb):
    runner.agent.set_secret("SLACK_BOT_TOKEN", "xoxb-stored-on-the-platform")
    operator = Operator(runner, verb)
    yield operator
    for suffix in operator.automations():
        operator.run(undeploy, "--name", operator.name + suffix)
