"""Installing Hermes, and setting it up in a simulated workspace."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from slack_listener.simulator import Call, ScriptedModel
from slack_listener.simulator.loopback import HttpResponse
from slack_listener.simulator.methods import METHODS, Method
from slack_listener.simulator.model import API_KEY

LOCK = Path(__file__).with_name("requirements.txt")
VENV = Path(os.environ.get("HERMES_VENV", "~/.venvs/slack-listener-hermes")).expanduser()

NOTES = """\
Hermes {version} runs as `hermes gateway run`, and slack-listener as `run.sh listen` with an app
token. Each has its own simulated Slack, with a 100 ms round trip and rate limits, and the same
scripted model, in a network that has only loopback. Both keep their defaults, so slack-listener
runs commands in its sandbox and Hermes runs them directly. These were set for Hermes:

- the benchmark's people as allowed users, and a home channel, which it otherwise asks for;
- the model as a custom provider with a context of 128,000 tokens;
- the model catalogue, the Tirith scanner and lazy installs off, and its two model caches filled,
  as each would download something;
- slack_sdk's address, by a launcher, and a `systemctl` that does nothing.
"""


def install():
    """Its environment is its own, and is kept for the next run."""
    installed = VENV / "installed.txt"
    if installed.exists() and installed.read_text() == LOCK.read_text():
        return
    print(f"Installing Hermes in {VENV}.", file=sys.stderr)
    uv = [Path(sys.executable).with_name("uv"), "--quiet"]
    # Hermes does not run on our Python.
    subprocess.run([*uv, "venv", "--clear", "--no-project", "--python", "3.13", VENV], check=True)
    options = ["--python", VENV, "--compile-bytecode", "--no-deps", "--requirements", LOCK]
    subprocess.run([*uv, "pip", "install", *options], check=True)
    shutil.copy(LOCK, installed)


def notes():
    pins = dict(line.split("==") for line in LOCK.read_text().splitlines() if "==" in line)
    return NOTES.format(version=pins["hermes-agent"])


def set_up(world, people):
    """Turn a world into Hermes's, and return the command that starts it."""
    home, programs = Path(world.env["HOME"]), world.folder / "bin"
    for name, content in _files(world, people).items():
        path = home / ".hermes" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
    programs.mkdir()
    (programs / "systemctl").symlink_to(shutil.which("false"))
    kept = {name: world.env[name] for name in ("HOME", "SSL_CERT_FILE") if name in world.env}
    path = f"{programs}:{world.env['PATH']}"
    world.env = kept | {"PATH": path, "TMPDIR": str(world.folder), "LANG": "C.UTF-8"}
    world.terminal_call = lambda command: Call("terminal", command=command)
    world.work = lambda *_: home
    METHODS.setdefault("assistant.threads.setStatus", Method(lambda _: {}, 600, "chat:write"))
    launcher = [VENV / "bin/python", "-I", Path(__file__).with_name("launcher.py")]
    return [*launcher, world.slack.url, _lookups(world), VENV / "bin/hermes", "gateway", "run"]


def hosts_looked_up(world):
    return set(_lookups(world).read_text().split()) if _lookups(world).exists() else set()


def _lookups(world):
    return world.folder / "lookups.txt"


def _files(world, people):
    slack = world.slack
    variables = {
        "SLACK_BOT_TOKEN": slack.bot_token,
        "SLACK_APP_TOKEN": slack.app_token,
        "SLACK_ALLOWED_USERS": ",".join(people),
        "SLACK_HOME_CHANNEL": slack.add_channel("home"),
    }
    model = {"provider": "custom", "default": "gpt-4o", "context_length": 128_000}
    configuration = {
        "model": model | {"base_url": world.model.url, "api_key": API_KEY},
        "model_catalog": {"enabled": False},
        "security": {"tirith_enabled": False, "allow_lazy_installs": False},
    }
    return {
        ".env": "".join(f"{name}={value}\n" for name, value in variables.items()),
        "config.yaml": json.dumps(configuration),
        "models_dev_cache.json": json.dumps({"unused": {"models": {}}}),
        "cache/openrouter_model_metadata.json": json.dumps({"unused": {}}),
    }


class StreamingModel(ScriptedModel):
    """Hermes asks for a stream. It gets the whole reply as the stream's one event."""

    def _respond(self, request):
        asked = json.loads(request.body or b"{}")
        if not asked.pop("stream", False):
            return super()._respond(request)
        response = super()._respond(replace(request, body=json.dumps(asked).encode()))
        if response is None or response.status != 200:
            return response
        event = json.loads(response.body) | {"object": "chat.completion.chunk"}
        for choice in event["choices"]:
            choice["delta"] = choice.pop("message")
            for index, call in enumerate(choice["delta"].get("tool_calls", ())):
                call["index"] = index
        stream = f"data: {json.dumps(event)}\n\ndata: [DONE]\n\n"
        return HttpResponse(200, stream.encode(), "text/event-stream")
