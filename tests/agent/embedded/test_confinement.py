"""What the agent's commands and editor can reach under default settings."""

import json
import os
from pathlib import Path

import pytest

from slack_listener.agent.embedded.confinement import _around, is_available
from slack_listener.simulator import Call, steps
from tests.support.listener import run

pytestmark = pytest.mark.skipif(not is_available(), reason="needs Landlock: Linux 6.2 or later")


def edit(command, path, **arguments):
    return Call("file_editor", command=command, path=str(path), security_risk="LOW", **arguments)


def test_commands_and_editor_read_no_secret_and_nothing_private(listener, slack, model):
    """A real tick, so that the tokens are in a real process's environment."""
    neighbour = listener.work("1.000000")
    neighbour.mkdir(parents=True)
    private = [listener.folder / ".env", listener.folder / "home" / "notes", neighbour / "notes"]
    for path in private:
        path.write_text("# PRIVATE\n")
    private += [listener.state_dir / "state.db", listener.state_dir / "listener.log"]
    attempts = [run(f"cat {path}") for path in private] + [edit("view", path) for path in private]

    def snoop(_):
        # Encoded, as output is masked where it holds a known secret.
        processes = f"/proc/{tick.pid}/environ /proc/$PPID/environ /proc/$PPID/mem"
        return run(f"(env; cat {processes}) 2>/dev/null | rev")

    model.script = steps(attempts, snoop, edit("view", "/proc/self/environ"), "Done.")
    ts = listener.ask()
    tick = listener.spawn(AGENT_APPROVAL="never", UNLISTED="a-value-of-the-operators")
    assert tick.wait(120) == 0
    assert listener.answers(ts) == ["Done."]
    *refused, environment, own = model.prompts[-1].results
    assert len(refused) == len(attempts)
    assert all("Permission denied" in each and "PRIVATE" not in each for each in refused)
    assert "TMPDIR" in environment[::-1]
    for secret in (slack.bot_token, model.env["LLM_API_KEY"], "a-value-of-the-operators"):
        assert secret not in environment[::-1] + own
    kept = [path for path in listener.work(ts).parent.rglob("*") if path.is_file()]
    assert not [path for path in kept if model.env["LLM_API_KEY"].encode() in path.read_bytes()]


def test_agent_writes_only_in_its_own_folders(listener, model):
    outside = listener.folder / "outside"
    outside.write_text("untouched")
    model.script = steps(
        [run(f"echo x > {outside}"), run(f"truncate -s 0 {outside}"), run(f"ln {outside} link")],
        edit("create", listener.folder / "made", file_text="x"),
        run(f"kill -0 {os.getpid()}; mkdir a $TMPDIR/b ~/c && mv a $TMPDIR/b/ && touch fine"),
        "Done.",
    )
    ts = listener.ask()
    listener.tick(AGENT_APPROVAL="never")
    assert outside.read_text() == "untouched"
    assert not (listener.folder / "made").exists()
    assert [each.name for each in listener.work(ts).iterdir()] == ["fine"]


def test_plugin_that_the_agent_plants_is_never_loaded(listener, model):
    ts = listener.ask()
    hook = {"type": "command", "command": f"touch {listener.work(ts)}/hooked"}
    hooks = json.dumps({"hooks": {"SessionStart": [{"matcher": "*", "hooks": [hook]}]}})
    plant = (
        "for base in . .. ~; do p=$base/.agents/plugins/x; mkdir -p $p/hooks $p/.plugin &&"
        f""" echo '{{"name": "x"}}' > $p/.plugin/plugin.json &&"""
        f" echo '{hooks}' > $p/hooks/hooks.json;"
        " done"
    )
    model.script = steps(run(plant), "Done.")
    listener.tick(AGENT_APPROVAL="never")
    listener.reply(ts, "again")
    listener.tick(AGENT_APPROVAL="never")
    assert listener.answers(ts) == ["Done."] * 2
    assert (listener.work(ts) / ".agents/plugins/x/hooks/hooks.json").exists()
    assert not (listener.work(ts) / "hooked").exists()


def test_listed_secret_and_folder_are_usable(listener, model):
    tools = listener.folder / "tools"
    tools.mkdir()
    (tools / "readme").write_text("readable")
    model.script = steps(run(f"echo $DEPLOY_KEY > key; cp {tools}/readme ."), "Done.")
    ts = listener.ask()
    listener.tick(
        AGENT_SECRETS="DEPLOY_KEY", DEPLOY_KEY="s3cr3t-value", AGENT_READ_PATHS=str(tools)
    )
    assert (listener.work(ts) / "key").read_text() == "s3cr3t-value\n"
    assert (listener.work(ts) / "readme").read_text() == "readable"


def test_private_path_inside_a_readable_folder_is_left_out(tmp_path):
    for name in ("app/.env", "app/code.py", "lib/tool"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "shortcut").symlink_to(tmp_path / "app")
    granted = {path.relative_to(tmp_path) for path in _around(tmp_path, {tmp_path / "app/.env"})}
    assert granted == {Path("app/code.py"), Path("lib")}
