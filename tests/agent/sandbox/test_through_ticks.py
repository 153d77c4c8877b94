"""The sandbox as a team meets it: a request in Slack, a real tick and the real agent process."""

import json
import os

import pytest

from slack_listener.agent.interface import Isolation
from slack_listener.agent.sandbox import bubblewrap, landlock, probe
from slack_listener.simulator import Call, steps
from tests.agent.sandbox.test_proxy import Echo
from tests.support.listener import run
from tests.support.sandboxes import running, unique_sleep, web_server
from tests.support.services import wait_until

pytestmark = pytest.mark.skipif(bool(bubblewrap.obstacle()), reason="needs bubblewrap")


def edit(command, path, **arguments):
    return Call("file_editor", command=command, path=str(path), security_risk="LOW", **arguments)


@pytest.fixture
def confined(confinement, monkeypatch):
    """Ticks in this process use each confinement in turn."""
    if confinement is Isolation.LANDLOCK and not landlock.is_available():
        pytest.skip("needs Landlock: Linux 6.2 or later")
    monkeypatch.setattr(probe, "_best_available", lambda: probe.Confinement(confinement))
    return confinement


def private_files(listener):
    neighbour = listener.work("1.000000")
    neighbour.mkdir(parents=True)
    private = [listener.folder / ".env", listener.folder / "home" / "notes", neighbour / "notes"]
    for path in private:
        path.write_text("# PRIVATE\n")
    return [*private, listener.state_dir / "state.db", listener.state_dir / "listener.log"]


def test_commands_and_editor_read_nothing_private(listener, model, confined):
    ts = listener.ask()
    private = [*private_files(listener), listener.work(ts).parent / "conversations"]
    attempts = [run(f"grep -r '' {path}") for path in private[-1:]]
    attempts += [run(f"cat {path}") for path in private[:-1]]
    attempts += [edit("view", path) for path in private]
    model.script = steps(attempts, "Done.")
    listener.tick(AGENT_APPROVAL="never")
    assert listener.answers(ts) == ["Done."]
    refused = model.prompts[-1].results
    reason = "No such file" if confined is Isolation.SANDBOX else "Permission denied"
    assert len(refused) == len(attempts)
    assert all(reason in each and "PRIVATE" not in each for each in refused), refused


def test_commands_and_editor_read_no_secret(listener, slack, model):
    """A real tick, so that the tokens are in a real process's environment."""

    def snoop(_):
        # Encoded, as output is masked where it holds a known secret.
        processes = f"/proc/{tick.pid}/environ /proc/$PPID/mem /proc/[0-9]*/{{environ,cmdline}}"
        return run(f"(env; cat {processes} | tr '\\0' '\\n') 2>/dev/null | rev")

    model.script = steps(snoop, edit("view", "/proc/self/environ"), "Done.")
    ts = listener.ask()
    hidden = {"UNLISTED": "a-value-of-the-operators", "LLM_EXTRA_HEADERS": '{"X": "in-a-header"}'}
    tick = listener.spawn(AGENT_APPROVAL="never", **hidden)
    assert tick.wait(120) == 0
    assert listener.answers(ts) == ["Done."]
    environment, own = model.prompts[-1].results
    assert "TMPDIR" in environment[::-1]
    for secret in (slack.bot_token, model.env["LLM_API_KEY"], hidden["UNLISTED"], "in-a-header"):
        assert secret not in environment[::-1] + own
    kept = [path for path in listener.work(ts).parent.rglob("*") if path.is_file()]
    assert not [path for path in kept if model.env["LLM_API_KEY"].encode() in path.read_bytes()]


def test_agent_writes_only_in_its_own_folders(listener, model, confined):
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


def test_plugin_that_the_agent_plants_is_never_loaded(listener, model, confined):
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


def test_secret_of_several_lines_is_masked_when_its_lines_are_numbered(listener, model):
    key = "-----BEGIN KEY-----\nMIIEsecretlineone\nMIIEsecretlinetwo\n-----END KEY-----"
    model.script = steps(
        run('echo "$KEY" > key; cat -n key'), edit("view", "/thread/work/key"), "Done."
    )
    listener.ask()
    listener.tick(AGENT_APPROVAL="never", AGENT_SECRETS="KEY", KEY=key)
    listed, viewed = model.prompts[-1].results
    assert "2\t<secret-hidden>" in listed
    assert "2\t<secret-hidden>" in viewed
    assert "MIIE" not in listed + viewed


def test_channel_has_its_own_network_secrets_and_variables(listener, slack, model):
    other = slack.add_channel("dev")
    with web_server(Echo) as server:
        server.seen, where = [], f"127.0.0.1:{server.server_port}"
        listener.configure(
            f'[channels.ops]\nnetwork = ["{where}"]\nsecrets = ["KEY"]\nenv = {{STAGE = "live"}}'
        )
        model.script = steps(run(f"curl -s --noproxy '' {where}/$STAGE-$KEY"), "Done.")
        listener.ask(), listener.ask(channel=other)
        listener.tick(SLACK_CHANNEL_IDS=other, KEY="s3cr3t-value")
    assert [path for path, _ in server.seen] == ["/live-s3cr3t-value"]
    results = [result for prompt in model.prompts for result in prompt.results]
    assert sum(f"adding {where} to AGENT_NETWORK" in result for result in results) == 1
    assert "s3cr3t-value" not in "".join(results)


def test_agent_and_thread_are_told_of_a_cap_and_the_turn_goes_on(listener, model):
    many = "for _ in $(seq 40); do sleep 100 & done; wait"
    model.script = steps(run(many), run("echo next"), "Done.")
    ts = listener.ask()
    listener.tick(AGENT_MAX_PROCESSES="20")
    ended, following = model.prompts[-1].results
    assert "AGENT_MAX_PROCESSES" in ended and following.startswith("next")
    notice, answer = (each["text"] for each in listener.posts(ts))
    assert "more than 20 processes" in notice and answer == "Done."


def test_under_landlock_every_action_waits_unless_the_operator_says_risky(
    listener, model, confined
):
    model.script = steps(run("touch ran"), "Done.")
    first = listener.ask()
    listener.tick()
    second = listener.ask()
    listener.tick(AGENT_APPROVAL="risky")
    assert (listener.work(first) / "ran").exists() == (confined is Isolation.SANDBOX)
    assert (listener.work(second) / "ran").exists()


def test_nothing_inside_outlives_a_tick_that_is_killed(listener, model):
    sleep = unique_sleep()
    model.script = steps(run(f"trap '' HUP TERM; (setsid {sleep} &); {sleep}"), "Done.")
    listener.ask()
    tick = listener.spawn(AGENT_APPROVAL="never")
    wait_until(lambda: running(sleep) == 2, "the command to start")
    tick.kill()
    wait_until(lambda: not running(sleep), "the command to end")
