"""Fixtures for the real OpenHands automation service and agent-server, on loopback.

Starting them takes some twenty seconds, so tests that name a runner or a server, as a fixture
or as a parameter, are put in one xdist group and share one worker's servers.
"""

import io
import os
import secrets
import sqlite3
import sys
import sysconfig
import tarfile
import uuid
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import Popen

import pytest
import requests

from tests.support.long import text_parameters
from tests.support.postgres import find_postgres, postgres_cluster
from tests.support.services import free_port, serving, wait_until, wait_until_ready

# The services need an older SDK than ours, so `setup.sh dev` installs them apart.
SERVICES_PYTHON = Path(sys.prefix, "services", "bin", "python")


def pytest_configure():
    # Otherwise importing the SDK downloads a price list.
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"


@pytest.hookimpl(tryfirst=True)  # before xdist reads the marks
def pytest_collection_modifyitems(items):
    for item in items:
        names = {*item.fixturenames, *text_parameters(item)}
        uses_runner = not names.isdisjoint(("runner", "postgres_runner", "server"))
        if uses_runner and not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group("runner"))


@dataclass(frozen=True)
class AgentServer:
    url: str
    key: str
    folder: Path
    process: Popen

    def call(self, method, path, **options):
        return _call(method, self.url + path, {"X-Session-API-Key": self.key}, **options)

    def set_secret(self, name, value):
        self.call("PUT", "/api/settings/secrets", json={"name": name, "value": value})


@dataclass(frozen=True)
class Runner:
    url: str
    key: str
    kv_secret: str
    folder: Path
    agent: AgentServer | None

    @property
    def agent_url(self):
        return self.agent.url

    @property
    def as_backend(self):
        """The settings that run a listener's turns on its agent-server."""
        server = {"AGENT_SERVER_URLS": self.agent_url, "AGENT_SERVER_API_KEY": self.agent_key}
        return server | {"AGENT_BACKEND": "server", "AGENT_APPROVAL": "risky"}

    @property
    def agent_key(self):
        return self.agent.key

    def call(self, method, path, headers=None, **options):
        headers = {"Authorization": f"Bearer {self.key}", **(headers or {})}
        return _call(method, self.url + path, headers, **options)

    def new_automation(self, **fields):
        """Create an automation that never fires by itself, and return its id."""
        tarball = io.BytesIO()
        tarfile.open(fileobj=tarball, mode="w:gz").close()
        upload = self.call(
            "POST",
            "/v1/uploads?name=empty",
            headers={"Content-Type": "application/gzip"},
            data=tarball.getvalue(),
        )
        automation = {
            "name": f"test-{secrets.token_hex(4)}",
            "trigger": {"type": "cron", "schedule": "0 0 1 1 *"},
            "tarball_path": upload["tarball_path"],
            "entrypoint": "true",
            "state": "INACTIVE",
        }
        return self.call("POST", "/v1", json=automation | fields)["id"]

    def new_kv(self):
        """The AUTOMATION_API_URL and AUTOMATION_KV_TOKEN of a new automation's empty store."""
        return self.url, self.kv_token(self.new_automation())

    def kv_token(self, automation_id):
        # The runner's own function for this would import the whole SDK.
        import jwt

        claims = {"automation_id": automation_id, "run_id": str(uuid.uuid4()), "exp": 2**32}
        return jwt.encode(claims, jwt.Key.load(self.kv_secret, "HS256"), algorithm="HS256")

    def skip_a_minute(self, automation_id):
        """Age a new automation, so that its schedule fires without a minute's wait."""
        with closing(sqlite3.connect(self.folder / "runner.db")) as database, database:
            database.execute(
                "UPDATE automations SET created_at = datetime('now', '-61 seconds'),"
                " last_polled_at = NULL WHERE id = ?",
                [uuid.UUID(automation_id).hex],
            )

    def runs(self, automation_id):
        return self.call("GET", f"/v1/{automation_id}/runs")["runs"]

    def finished_runs(self, automation_id, count=1):
        """Wait until at least `count` runs exist and all have ended."""

        def finished():
            runs = self.runs(automation_id)
            busy = any(run["status"] in ("PENDING", "RUNNING") for run in runs)
            return runs if len(runs) >= count and not busy else None

        return wait_until(finished, f"{count} runs to end")

    def output(self, run):
        query = {"command_id__eq": run["bash_command_id"]}
        events = self.agent.call("GET", "/api/bash/bash_events/search", params=query)["items"]
        return "".join(event.get(name) or "" for event in events for name in ("stdout", "stderr"))


def _call(method, url, headers, **options):
    response = requests.request(method, url, headers=headers, timeout=30, **options)
    assert response.ok, f"{method} {url}: {response.status_code} {response.text}"
    return response.json() if response.content else None


def _bare_environment(folder):
    (folder / "home").mkdir(parents=True, exist_ok=True)
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(folder / "home"),
        "LANG": "C.UTF-8",
        "DO_NOT_TRACK": "1",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "OPENHANDS_SUPPRESS_BANNER": "1",
    }


@contextmanager
def _starting_agent_server(folder, environment):
    port, key = free_port(), secrets.token_hex(32)
    command = f"-m openhands.agent_server --host 127.0.0.1 --port {port}"
    environment = _bare_environment(folder) | {
        "TMUX_TMPDIR": str(folder),
        "OH_SESSION_API_KEYS_0": key,
        "OH_ENABLE_BROWSER": "false",
        "OH_ENABLE_VSCODE": "false",
        "OH_PRELOAD_TOOLS": "false",
        # A server gives its shell one second to start, and the tests would starve a niced one.
        "OH_TERMINAL_PROCESS_PRIORITY": "none",
        **environment,
    }
    with serving([SERVICES_PYTHON, *command.split()], folder, env=environment) as process:
        yield AgentServer(f"http://127.0.0.1:{port}", key, folder, process)


@contextmanager
def agent_server(folder, **environment):
    """Start one more agent-server, with its files in `folder`."""
    with _starting_agent_server(folder, environment) as server:
        wait_until_ready(server.url, server.process, folder)
        yield server


@contextmanager
def automation_service(folder, agent=None, **environment):
    """Start the runner in local mode. Without an agent-server it can store, but not run."""
    port, key, kv_secret = free_port(), secrets.token_hex(32), secrets.token_hex(32)
    url = f"http://127.0.0.1:{port}"
    agent_url = agent.url if agent else url
    settings = {
        "AGENT_SERVER_URL": agent_url,
        "AGENT_SERVER_API_KEY": agent.key if agent else "",
        "OPENHANDS_API_BASE_URL": agent_url,  # the default is the hosted service
        "BASE_URL": url,
        "LOCAL_API_KEY": key,
        "KV_SECRET": kv_secret,
        "DB_URL": f"sqlite+aiosqlite:///{folder}/runner.db",
        "WORKSPACE_BASE": str(folder / "workspaces"),
        "POSTHOG_API_KEY": "",
        "SCHEDULER_INTERVAL_SECONDS": "1",
        "DISPATCHER_INTERVAL_SECONDS": "1",
    }
    environment = _bare_environment(folder) | {
        "LOCAL_STORAGE_PATH": str(folder / "storage"),
        **{f"AUTOMATION_{name}": value for name, value in settings.items()},
        **environment,
    }
    command = f"-m uvicorn openhands.automation.app:app --host 127.0.0.1 --port {port}"
    with serving([SERVICES_PYTHON, *command.split()], folder, env=environment) as process:
        wait_until_ready(url, process, folder)
        yield Runner(f"{url}/api/automation", key, kv_secret, folder, agent)


def _installed_environment(folder):
    """An environment that setup.sh finds finished, so that runs install nothing."""
    (folder / "bin").mkdir()
    python = folder / "bin" / "python"
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    python.with_name(f"python{sysconfig.get_python_version()}").symlink_to(python)
    lock = Path(__file__).parents[2] / "requirements" / "agent.txt"
    (folder / "installed.txt").write_bytes(lock.read_bytes())
    return folder


@pytest.fixture(scope="session")
def installed_venv(tmp_path_factory):
    """A value for SLACK_LISTENER_VENV that leads to the tests' own packages."""
    return _installed_environment(tmp_path_factory.mktemp("venv"))


@pytest.fixture(scope="session")
def runner(tmp_path_factory, installed_venv):
    """The runner on SQLite, with the agent-server that executes its runs."""
    folder = tmp_path_factory.mktemp("runner")
    inherited_by_runs = {"SLACK_LISTENER_VENV": str(installed_venv)}
    with (
        _starting_agent_server(folder / "agent", inherited_by_runs) as agent,
        automation_service(folder / "service", agent) as service,
    ):
        wait_until_ready(agent.url, agent.process, agent.folder)
        yield service


@pytest.fixture(scope="session")
def postgres_runner(tmp_path_factory):
    """The runner on PostgreSQL, for its KV store. It has no agent-server."""
    programs = find_postgres()
    if programs is None:
        pytest.skip("PostgreSQL's server is not installed (Debian: apt install postgresql)")
    with (
        postgres_cluster(programs) as port,
        automation_service(
            tmp_path_factory.mktemp("postgres-runner"),
            AUTOMATION_DB_URL=f"postgresql+asyncpg://postgres@127.0.0.1:{port}/postgres",
            AUTOMATION_RUN_MIGRATIONS_ON_STARTUP="true",
        ) as service,
    ):
        yield service
