import pytest

from slack_listener.settings import load, variables


@pytest.fixture
def read(tmp_path):
    def run(env_file=b"", toml=None, **environ):
        (tmp_path / ".env").write_bytes(env_file)
        if toml is not None:
            (tmp_path / "channels.toml").write_bytes(toml)
            environ["SLACK_LISTENER_CONFIG"] = "channels.toml"
        return load(variables({"SLACK_LISTENER_ENV_FILE": str(tmp_path / ".env"), **environ}))

    return run
