"""The real pip, uvx and npx inside, with this machine's configuration naming a private index."""

import hashlib
import io
import json
import os
import shutil
import sys
import tarfile
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from slack_listener.agent.sandbox import machine
from tests.support.sandboxes import web_server

PYTHON_SERVER = "import sys\ndef main(): print(sys.stdin.readline().upper(), end='')"
NODE_SERVER = "#!/usr/bin/env node\nprocess.stdin.pipe(process.stdout)"


class Files(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def publish_wheel(index):
    (index / "simple/shout").mkdir(parents=True)
    files = {
        "METADATA": "Metadata-Version: 2.1\nName: shout\nVersion: 1\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": "[console_scripts]\nshout = shout:main\n",
        "RECORD": "",
    }
    with zipfile.ZipFile(index / "simple/shout/shout-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("shout.py", PYTHON_SERVER)
        for name, text in files.items():
            wheel.writestr(f"shout-1.dist-info/{name}", text)


def publish_tarball(index, address):
    manifest = {"name": "parrot", "version": "1.0.0", "bin": {"parrot": "main.js"}}
    with tarfile.open(index / "parrot.tgz", "w:gz") as tarball:
        for name, text in {"package.json": json.dumps(manifest), "main.js": NODE_SERVER}.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text)
            tarball.addfile(member, io.BytesIO(text.encode()))
    digest = hashlib.sha1((index / "parrot.tgz").read_bytes()).hexdigest()
    version = {**manifest, "dist": {"tarball": f"{address}/parrot.tgz", "shasum": digest}}
    listing = {"name": "parrot", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    (index / "parrot").write_text(json.dumps(listing))


@pytest.fixture
def configured(tmp_path, monkeypatch):
    """The settings under which the tools take the test's files for the system's own."""
    index = tmp_path / "index"
    with web_server(partial(Files, directory=index)) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        publish_wheel(index)
        publish_tarball(index, address)
        (tmp_path / "pins.txt").write_text("shout==1")
        pip = f"[global]\nindex-url = {address}/simple\nconstraint = {tmp_path}/pins.txt"
        configs = {
            "PIP_CONFIG_FILE": ("pip.conf", pip),
            "UV_CONFIG_FILE": ("uv.toml", f'[[index]]\nurl = "{address}/simple"\ndefault = true'),
            "npm_config_globalconfig": ("npmrc", f"registry={address}/\nupdate-notifier=false"),
        }
        for name, text in configs.values():
            (tmp_path / name).write_text(text)
        paths = {variable: str(tmp_path / name) for variable, (name, _) in configs.items()}
        monkeypatch.setattr(machine, "PACKAGE_CONFIGS", tuple(paths.values()))
        yield {"AGENT_ENV": json.dumps(paths)}


def test_pip_installs_from_the_systems_index_under_the_default_rules(open_box, configured):
    box = open_box(**configured)
    install = "venv/bin/pip install -q --disable-pip-version-check shout"
    command = f"{sys.executable} -m venv venv && {install} && echo hello | venv/bin/shout"
    assert box.run(command, timeout=170).output == "HELLO"
    assert [is_allowed for _, is_allowed in box.hosts] == [True]


def test_a_list_without_public_does_not_gain_the_systems_index(open_box, configured):
    assert open_box(**configured, AGENT_NETWORK="none").spec.network == ("none",)


@pytest.mark.parametrize(
    ("argv", "answer"), [(["uvx", "shout"], b"HELLO\n"), (["npx", "parrot"], b"hello\n")]
)
def test_server_is_fetched_and_run(open_box, confinement, configured, monkeypatch, argv, answer):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{Path(sys.executable).parent}")
    if not shutil.which(argv[0]):
        pytest.skip(f"{argv[0]} is not installed")
    box = open_box(confinement, **configured)
    server = box.spawn(argv)
    server.stdin.write(b"hello\n")
    assert server.stdout.readline() == answer, server.errors()


def test_servers_program_is_found_in_the_operators_home(open_box, tmp_path, monkeypatch):
    programs = tmp_path / "home/.local/bin"
    programs.mkdir(parents=True)
    for name in ("tool", "other"):
        (programs / name).write_text("#!/bin/sh\necho ran")
        (programs / name).chmod(0o755)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", f"{programs}:{os.environ['PATH']}")
    box = open_box(AGENT_MCP_SERVERS='{"one": {"command": "tool"}}')
    assert box.spawn(["tool"]).stdout.read() == b"ran\n"
    assert box.spawn(["other"]).wait(60) == 127


def test_configuration_that_other_users_cannot_read_stays_out(tmp_path, monkeypatch):
    config = tmp_path / "pip.conf"
    config.write_text("[global]\nextra-index-url =\n  https://a.test/x\n  http://u:p@b.test:81/\n")
    monkeypatch.setattr(machine, "PACKAGE_CONFIGS", (str(config),))
    config.chmod(0o644)
    assert machine.package_sources() == ([config], ["a.test:443", "b.test:81"])
    config.chmod(0o600)
    assert machine.package_sources() == ([], [])
