"""setup.sh and run.sh, with the real pip and uv installing small wheels from a folder."""

import json
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
UV = Path(sys.executable).with_name("uv")
VERSION = (ROOT / ".python-version").read_text().strip()
REPORT = "import json, os, sys; print(json.dumps([__file__, sys.argv[1:], os.getcwd(), sys.path]))"
CLOUD = {"AUTOMATION_RUN_ID": "1", "SANDBOX_ID": "1"}


class Machine:
    """A checkout whose tiers are one tiny package each, and a home with only uv and Python."""

    def __init__(self, folder):
        self.home, self.checkout = folder / "home", folder / "a checkout"
        self.tools, self.wheels = folder / "tools", folder / "wheels"
        self.venv = self.home / ".venvs" / "slack-listener"
        for each in (self.home, self.tools, self.wheels, self.checkout / "requirements"):
            each.mkdir(parents=True)
        for file in (".python-version", "setup.sh", "run.sh"):
            shutil.copy(ROOT / file, self.checkout)
        (self.checkout / "scripts" / "slack_listener").mkdir(parents=True)
        for script in ("agent_poll.py", "agent_event.py", "slack_listener/__main__.py"):
            (self.checkout / "scripts" / script).write_text(REPORT)
        for program in ("bash", "mkdir", "rm", "cp", "mv", "grep", "readlink"):
            (self.tools / program).symlink_to(shutil.which(program))
        (self.tools / "python3").symlink_to(Path(sys.executable).resolve())
        (self.tools / "uv").symlink_to(UV)
        self.pin("1")

    def pin(self, version):
        lock = ""
        for tier in ("light", "agent", "dev"):
            info = f"tier_{tier}-{version}.dist-info"
            name = f"tier_{tier}-{version}-py3-none-any.whl"
            with zipfile.ZipFile(self.wheels / name, "w") as wheel:
                wheel.writestr(f"tier_{tier}.py", f"print({version})")
                metadata = f"Metadata-Version: 2.1\nName: tier-{tier}\nVersion: {version}\n"
                wheel.writestr(f"{info}/METADATA", metadata)
                wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
                wheel.writestr(f"{info}/RECORD", f"tier_{tier}.py,,\n{info}/METADATA,,\n")
            lock += f"tier-{tier}=={version}\n"
            (self.checkout / "requirements" / f"{tier}.txt").write_text(lock)

    def replace_tool(self, name, script):
        (self.tools / name).unlink(missing_ok=True)
        (self.tools / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.tools / name).chmod(0o755)

    def start(self, script, *arguments, **environment):
        offline = {"UV_OFFLINE": "1", "PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": "/dev/null"}
        wheels = dict.fromkeys(["UV_FIND_LINKS", "PIP_FIND_LINKS"], str(self.wheels))
        return subprocess.Popen(
            [self.checkout / script, *arguments],
            cwd=self.home,
            env={"HOME": str(self.home), "PATH": str(self.tools)} | offline | wheels | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, *command, succeeds=True, **environment):
        process = self.start(*command, **environment)
        output, _ = process.communicate()
        assert (process.returncode == 0) == succeeds, output
        return output

    def tiers(self):
        modules = self.venv.glob("lib/*/site-packages/tier_*.py")
        return {module.stem.removeprefix("tier_") for module in modules}


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_default_is_the_agent_tier_with_bytecode(machine):
    machine.run("setup.sh")
    assert machine.tiers() == {"light", "agent"}
    assert list(machine.venv.glob("lib/*/site-packages/__pycache__/tier_agent.*.pyc"))


def test_pip_serves_where_uv_is_absent(machine):
    (machine.tools / "uv").unlink()
    machine.run("setup.sh")
    assert machine.tiers() == {"light", "agent"}


def test_cloud_run_installs_the_agent_only_when_asked(machine):
    machine.run("setup.sh", **CLOUD)
    machine.run("run.sh", **CLOUD)
    assert machine.tiers() == {"light"}
    machine.run("setup.sh", "agent", **CLOUD)
    assert machine.tiers() == {"light", "agent"}


def test_local_run_installs_the_agent_at_once(machine):
    machine.run("setup.sh", AUTOMATION_RUN_ID="1", AGENT_SERVER_URL="http://127.0.0.1:1")
    assert machine.tiers() == {"light", "agent"}


def test_nothing_is_run_or_said_when_nothing_changed(machine):
    machine.run("setup.sh", "dev")
    for tool in machine.tools.iterdir():
        if tool.name != "bash":
            machine.replace_tool(tool.name, "echo ran; exit 1")
    assert [machine.run("setup.sh", tier) for tier in ("light", "agent", "dev")] == [""] * 3


def test_dev_gives_the_services_an_environment_of_their_own(machine):
    (machine.checkout / "requirements/services.txt").write_text("tier-light==1\n")
    machine.run("setup.sh", "dev")
    [module] = machine.venv.glob("services/lib/*/site-packages/tier_*.py")
    assert (module.stem, machine.tiers()) == ("tier_light", {"light", "agent", "dev"})
    assert machine.run("setup.sh", "dev") == ""


@pytest.fixture
def apt_calls(machine):
    """The calls of a package manager that always fails, and that anyone has the right to run."""
    calls = machine.home / "calls"
    calls.touch()
    machine.replace_tool("apt-get", f'echo "$*" >> {calls}; exit 1')
    machine.replace_tool("sudo", 'shift; [ "$1" = true ] || exec "$@"')
    return lambda: calls.read_text().splitlines()


def test_missing_bubblewrap_is_tried_for_once_and_a_failure_stops_nothing(machine, apt_calls):
    assert "run doctor" in machine.run("setup.sh")
    assert machine.run("setup.sh") == ""
    assert "agent_poll.py" in machine.run("run.sh")
    assert apt_calls() == ["-qq install -y bubblewrap", "-qq update"]


def test_bubblewrap_is_not_installed_where_it_is_present_or_of_no_use(machine, apt_calls):
    machine.run("setup.sh", "light")
    machine.run("setup.sh", "agent", **CLOUD)
    machine.replace_tool("bwrap", "exit 0")
    machine.run("setup.sh")
    assert apt_calls() == []


def test_changed_pins_are_installed(machine):
    machine.run("setup.sh")
    machine.pin("20")
    machine.run("setup.sh")
    assert subprocess.check_output([machine.venv / "bin/python", "-m", "tier_agent"]) == b"20\n"


def test_racing_set_ups_install_once(machine):
    processes = [machine.start("setup.sh") for _ in range(4)]
    output = "".join(process.communicate()[0] for process in processes)
    assert [process.returncode for process in processes] == [0] * 4
    assert output.count("installing") == 1
    assert machine.tiers() == {"light", "agent"}


def test_killed_install_is_repaired(machine):
    half_written = f"{machine.venv}/lib/*/site-packages/tier_agent.py"
    machine.replace_tool("uv", f'"{UV}" "$@"; rm {half_written}; kill -9 0')
    machine.run("setup.sh", succeeds=False)
    assert machine.tiers() == {"light"}
    machine.replace_tool("uv", f'exec "{UV}" "$@"')
    machine.run("setup.sh")
    assert machine.tiers() == {"light", "agent"}


def test_failing_to_add_a_tier_leaves_ticks_working(machine):
    machine.run("setup.sh")
    machine.replace_tool("uv", "exit 1")
    for _ in range(2):
        assert "tries again" in machine.run("setup.sh", "dev", succeeds=False)
        assert "agent_poll.py" in machine.run("run.sh")


def test_broken_shim_is_passed_over_for_a_pyenv_version(machine):
    for name in ("python3", f"python{VERSION}"):
        machine.replace_tool(name, "exit 127")
    version = machine.home / f".pyenv/versions/{VERSION}.9/bin"
    version.mkdir(parents=True)
    (version / "python3").symlink_to(Path(sys.executable).resolve())
    machine.run("setup.sh")
    assert machine.tiers() == {"light", "agent"}


def test_environment_of_another_python_is_rebuilt_though_no_pin_changed(machine):
    machine.run("setup.sh")
    for python in machine.venv.glob("bin/python*"):
        python.unlink()
    machine.replace_tool("python3.12", "exit 1")
    (machine.venv / "bin/python").symlink_to(machine.tools / "python3.12")
    (machine.venv / f"lib/python{VERSION}").rename(machine.venv / "lib/python3.12")
    machine.run("run.sh")
    assert subprocess.check_output([machine.venv / "bin/python", "-m", "tier_agent"]) == b"1\n"
    in_use_by_an_older_tick = machine.venv / "lib/python3.12/site-packages/tier_agent.py"
    assert in_use_by_an_older_tick.exists()


def test_missing_python_is_sought_by_uv_and_named_and_nothing_is_removed(machine):
    machine.run("setup.sh")
    (machine.checkout / ".python-version").write_text("3.99\n")
    output = machine.run("run.sh", succeeds=False)
    assert "No interpreter found for Python 3.99" in output
    assert "Python 3.99 is needed" in output
    assert machine.tiers() == {"light", "agent"}


def test_python_behind_a_link_is_used_from_its_own_folder(machine):
    """A Python that was built elsewhere finds its library only from there."""
    machine.run("setup.sh")
    home = Path(sys.executable).resolve().parent
    assert f"home = {home}\n" in (machine.venv / "pyvenv.cfg").read_text()


def test_unusable_folder_or_tier_is_named(machine):
    (machine.home / "file").touch()
    output = machine.run("setup.sh", succeeds=False, SLACK_LISTENER_VENV="~/file/venv")
    assert f"cannot write to {machine.home}/file/venv" in output
    assert "no tier 'everything'" in machine.run("setup.sh", "everything", succeeds=False)


@pytest.mark.parametrize(
    ("arguments", "script", "passed"),
    [
        ([], "agent_poll.py", []),
        (["agent_poll.py", "--dry-run"], "agent_poll.py", ["--dry-run"]),
        (["agent_event.py"], "agent_event.py", []),
        (["demo", "two words"], "__main__.py", ["demo", "two words"]),
    ],
)
def test_run_keeps_the_callers_directory_but_never_imports_from_it(
    machine, arguments, script, passed
):
    (machine.home / "json.py").write_text("raise SystemExit('imported from the directory')")
    link = machine.tools / "listener"
    link.symlink_to(machine.checkout / "run.sh")
    output = machine.run(link, *arguments, PYTHONPATH=".")
    file, argv, directory, path = json.loads(output.splitlines()[-1])
    assert (Path(file).name, argv, directory) == (script, passed, str(machine.home))
    assert not {"", ".", directory} & set(path)


def test_locks_are_nested_exact_and_cover_the_project():
    light, agent, dev = (
        {
            line.split(" ;")[0]
            for line in (ROOT / "requirements" / f"{tier}.txt").read_text().splitlines()
            if not line.startswith("#")
        }
        for tier in ("light", "agent", "dev")
    )
    assert light < agent < dev
    assert all(re.fullmatch(r"[\w.-]+==[\w.]+", pin) for pin in dev)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    groups = project["dependency-groups"]
    wanted = [project["project"]["dependencies"], groups["light"], groups["dev"]]
    for requirements, pins in zip(wanted, (agent, light, dev), strict=True):
        names = {re.match(r"[\w.-]+", each)[0] for each in requirements}
        assert names <= {pin.partition("==")[0] for pin in pins}
