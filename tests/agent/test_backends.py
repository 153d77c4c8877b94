"""What holds on every back end, seen from Slack."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from slack_listener.agent import failures, mcp_failures
from slack_listener.agent.events import Cause, McpFailed
from slack_listener.simulator import Call, Reply, steps
from slack_listener.threads import wording
from tests.support.listener import run

PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d4948445200000001000000010802000000907753de"
    "0000000c49444154789c63606060000000040001f61738550000000049454e44ae426082"
)


@pytest.fixture(
    autouse=True,
    params=["embedded", pytest.param("server", marks=pytest.mark.xdist_group("runner"))],
)
def backend(request, listener):
    listener.env |= {"AGENT_BACKEND": request.param, "AGENT_APPROVAL": "risky"}
    listener.env["AGENT_CONFINEMENT"] = (
        "off"  # The scripts leave their traces in the test's folder.
    )
    if request.param == "server":
        runner = request.getfixturevalue("runner")
        listener.env["AGENT_SERVER_URLS"] = runner.agent_url
        listener.env["AGENT_SERVER_API_KEY"] = runner.agent_key


def said(listener, ts):
    """The bot's words, without a server's link."""
    return [each.partition("\n\n[Open the conversation]")[0] for each in listener.answers(ts)]


def last_result(prompt):
    return prompt.results[-1]


def follow_up(listener, ts, text, **settings):
    """A listening tick reads a thread that a single scan might leave for later."""
    count = len(listener.answers(ts))
    listener.reply(ts, text)
    with listener.listening(**settings):
        listener.wait_for_answers(ts, count + 1)
    return said(listener, ts)[-1]


def test_request_gets_one_answer_and_the_agent_its_instructions(listener, model):
    ts = listener.ask("what is up?")
    listener.tick(AGENT_INSTRUCTIONS="Answer like a sailor.")
    listener.tick()
    assert said(listener, ts) == ["The answer."]
    [prompt] = model.prompts
    assert "what is up?" in prompt.last_user
    assert "Answer like a sailor." in prompt.system


def test_tool_calls_show_on_the_card(listener, model):
    finish = listener.once_a_card_is_open(Call("finish", message="Finished."))
    model.script = steps(run("echo fine"), run("false"), finish)
    ts = listener.ask()
    listener.tick(SLACK_PROGRESS="cards")
    blocks = [block for post in listener.posts(ts) for block in post.get("blocks", ())]
    [plan] = [each for each in blocks if each["type"] == "plan"]
    assert [(each["title"], each["status"]) for each in plan["tasks"]] == [
        ("Run echo fine", "complete"),
        ("Run false", "error"),
    ]
    assert said(listener, ts) == ["Finished."]


def test_each_command_gets_its_own_output_from_a_slow_shell(listener, model):
    slow_prompt = "pwd() { sleep 0.5; builtin pwd; }"  # A server's prompt runs `pwd`.
    model.script = steps(run(slow_prompt), run("sleep 1; echo own-$((6 * 7))"), last_result)
    ts = listener.ask()
    listener.tick()
    assert "own-42" in said(listener, ts)[0]


def test_follow_up_finds_the_history_and_files_of_its_own_thread_only(listener, model):
    model.script = steps(run("echo kept-$((6 * 7)) > note"), "Saved.")
    ts = listener.ask("save it")
    listener.tick()
    model.script = steps(run("cat note"), last_result)
    assert "kept-42" in follow_up(listener, ts, "read it")
    assert "Saved." in model.prompts[-1].text
    first, second = (each.turn.usage for each in listener.record(ts).outcomes)
    assert first.tokens == second.tokens == 240
    other = listener.ask("read it")
    listener.tick()
    assert "No such file" in said(listener, other)[0]


def test_reply_reaches_the_running_agent(listener, model, tmp_path):
    def script(prompt):
        if "in French" in prompt.last_user:
            return "Bonjour."
        waiting = run(f"touch {tmp_path}/begun; sleep 3; touch {tmp_path}/ended")
        return Reply("Hello.", delay_seconds=2) if prompt.step else waiting

    model.script = script
    ts = listener.ask("greet me")
    with listener.listening():
        listener.slack.wait_until((tmp_path / "begun").exists)
        listener.reply(ts, "in French")
        listener.wait_for_answers(ts)
    assert said(listener, ts) == ["Bonjour."]
    assert (tmp_path / "ended").exists()
    assert model.prompts[-1].text.count("in French") == 1


def test_stop_ends_the_command_and_the_thread_carries_on(listener, model, tmp_path):
    stubborn = f"sh -c 'trap \"\" INT; echo $$ > {tmp_path}/pid; exec sleep 100'"
    model.script = steps(run(stubborn), "Too late.")
    ts = listener.ask()
    with listener.listening():
        pid = listener.slack.wait_until(
            lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text().strip()
        )
        listener.reply(ts, "!stop")
        listener.wait_for_answers(ts)
        assert not Path("/proc", pid, "cwd").exists()
        model.script = steps(run("echo alive-$((6 * 7))"), last_result)
        listener.reply(ts, "again")
        listener.wait_for_answers(ts, 2)
    stopped, again = said(listener, ts)
    assert stopped == wording.STOPPED
    assert "alive-42" in again


@pytest.mark.parametrize(
    ("decision", "runs", "told"),
    [("!approve", 1, "exit code 0"), ("!deny not now", 0, "not now"), ("no, do not", 0, "do not")],
)
def test_action_waits_across_ticks_for_its_decision(
    listener, model, tmp_path, decision, runs, told
):
    trace = tmp_path / "trace"
    trace.touch()
    command = f"echo ran >> {trace}"
    model.script = lambda prompt: "Over." if command in prompt.text else run(command, "HIGH")
    ts = listener.ask()
    listener.tick()
    listener.tick()
    [question] = said(listener, ts)
    assert f"```\ncommand: {command}\n```" in question
    assert not trace.read_text()
    assert follow_up(listener, ts, decision) == "Over."
    assert trace.read_text().count("ran") == runs
    assert told in model.prompts[-1].text


def test_only_what_the_rule_calls_risky_waits(listener, model):
    cases = {
        "unrated": (run("true", None), True),
        "local removal": (run("rm -rf build"), True),
        "a push": (run("true || git push --force"), True),
        "only its words": (run("echo git push --force"), False),
        "on a later line": (run("true || sh <<END\ndropdb x\nEND"), True),
        "after padding": (run("true ||" + " \t" * 15_000 + "dropdb x"), True),
        "rated medium": (run("true", "MEDIUM"), False),
        "near miss": (run("echo no sudo here"), False),
    }

    def script(prompt):
        [call] = [call for name, (call, _) in cases.items() if name in prompt.last_user]
        return prompt.results[-1][:60] if prompt.step else call

    model.script = script
    threads = {name: listener.ask(name) for name in cases}
    listener.tick()
    held = {name: said(listener, ts)[0] for name, ts in threads.items()}
    assert {name: "May I" in text or "too long" in text for name, text in held.items()} == {
        name: waits for name, (_, waits) in cases.items()
    }


def test_failure_is_told_and_is_no_dead_end(listener, model):
    ts = listener.ask()
    listener.tick()
    model.script = lambda prompt: Reply(status=401)
    assert follow_up(listener, ts, "and now?") == failures.NOTICES[Cause.MODEL_AUTH]
    model.script = lambda prompt: "Back."
    assert follow_up(listener, ts, "try again") == "Back."


def test_attachment_comes_in_and_only_proper_files_go_out(listener, model, slack):
    def copy(prompt):
        path = prompt.last_user.partition("Attached file: ")[2].split()[0]
        return run(
            f"mkdir outbox && cd outbox && tr a-z A-Z < {path} > 'a $(copy).txt'"
            f" && ln -s {path} link && head -c 2000 /dev/zero > big"
        )

    model.script = steps(copy, "Here.")
    ts = listener.ask(files=[slack.add_file("../in $(x).txt", b"quiet words")])
    listener.tick(SLACK_FILE_LIMIT_MB="0.001")
    [sent] = [file for post in listener.posts(ts) for file in post.get("files", ())]
    assert (sent["name"], slack.files[sent["id"]].content) == ("a $(copy).txt", b"QUIET WORDS")
    answer, left_out = said(listener, ts)
    assert answer == "Here."
    assert "`big`" in left_out
    assert "`link`: it is a link" in left_out


@pytest.mark.parametrize(("name", "images"), [("openai/gpt-4o", 1), ("openai/blind", 0)])
def test_image_is_shown_only_to_a_model_that_can_see(listener, model, slack, name, images):
    ts = listener.ask(files=[slack.add_file("dot.png", PNG, "image/png")])
    listener.tick(LLM_MODEL=name)
    assert said(listener, ts) == ["The answer."]
    assert model.prompts[-1].images == images


def test_cost_cap_stops_the_turn(listener, model):
    model.script = lambda prompt: Reply(
        calls=[run(f"echo {prompt.step}")], prompt_tokens=40_000, delay_seconds=0.5
    )
    ts = listener.ask()
    listener.tick(AGENT_TURN_BUDGET_USD="0.15")  # Each step costs $0.10.
    assert said(listener, ts) == [failures.NOTICES[Cause.TURN_BUDGET]]
    asked = len(model.prompts)
    time.sleep(1)
    assert 2 <= len(model.prompts) == asked <= 4


def test_long_conversation_is_condensed(listener, model):
    def script(prompt):
        if not prompt.tools:
            return "The story so far."
        thoughts = [Call("think", thought=f"idea {prompt.step}.{n}") for n in range(9)]
        return "Short again." if "The story so far." in prompt.text else thoughts

    model.script = script
    ts = listener.ask()
    listener.tick()
    assert said(listener, ts) == ["Short again."]


def test_secret_is_usable_but_not_shown(listener, model):
    model.script = steps(run("echo $DEPLOY_KEY; echo $DEPLOY_KEY | wc -c"), last_result)
    ts = listener.ask()
    listener.tick(AGENT_SECRETS="DEPLOY_KEY", DEPLOY_KEY="x7" * 20)
    assert "41" in said(listener, ts)[0]
    assert "x7x7" not in model.prompts[-1].text


def test_repository_is_cloned_fresh_for_each_thread(listener, model, tmp_path):
    origin = tmp_path / "it's $(here)"
    git = ["git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    origin.mkdir()
    subprocess.run([*git, "init", "-q"], check=True)
    model.script = steps(run("git -C repository --no-pager log -1 --format=%s"), last_result)
    for subject in ("first-commit", "second-commit"):
        subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", subject], check=True)
        ts = listener.ask()
        listener.tick(AGENT_REPOSITORY=str(origin))
        assert subject in said(listener, ts)[0]
    ts = listener.ask()
    listener.tick(AGENT_REPOSITORY=str(tmp_path / "missing"))
    assert said(listener, ts) == [failures.NOTICES[Cause.REPOSITORY]]


def test_skill_can_be_invoked(listener, model, tmp_path):
    skill = tmp_path / "paging"
    skill.mkdir()
    (skill / "SKILL.md").write_text(
        "---\nname: paging\ndescription: Whom to page.\n---\nPage blue."
    )
    model.script = steps(Call("invoke_skill", name="paging"), last_result)
    ts = listener.ask()
    listener.tick(AGENT_SKILLS=str(skill))
    assert "Whom to page." in model.prompts[0].system
    assert "Page blue." in said(listener, ts)[0]


WIKI_RESULTS = {
    "initialize": {
        "protocolVersion": "2025-03-26",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "wiki", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "look_up", "inputSchema": {"type": "object"}}]},
}

MCP_SERVER = """
import json, os, sys
for message in map(json.loads, sys.stdin):
    results = {
        "initialize": {
            "protocolVersion": "2025-03-26",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "weather", "version": "1"},
        },
        "tools/list": {"tools": [
            {"name": name, "inputSchema": {"type": "object"}, "annotations": hints}
            for name, hints in {
                "forecast": {"title": "Forecast"},
                "look": {"readOnlyHint": True},
                "erase": {"destructiveHint": True},
            }.items()
        ]},
        "tools/call": {"content": [{"type": "text", "text": os.environ["SKY"][::-1]}]},
    }
    if "id" in message:
        result = results.get(message["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""


def test_an_mcp_tool_asks_by_what_its_server_declares(listener, model):
    look, erase = Call("look"), Call("erase", security_risk="LOW")
    model.script = steps(look, Call("forecast", security_risk="LOW"), erase, "Done.")
    weather = {"command": sys.executable, "args": ["-c", MCP_SERVER], "env": {"SKY": "clear"}}
    ts = listener.ask()
    listener.tick(AGENT_MCP_SERVERS=json.dumps({"weather": weather}))
    [question] = said(listener, ts)
    assert "May I" in question and "`erase`" in question


def test_mcp_server_is_started_with_its_secret(listener, model):
    model.script = steps(Call("forecast", security_risk="LOW"), last_result)
    weather = {"command": sys.executable, "args": ["-c", MCP_SERVER], "env": {"SKY": "${SKY}"}}
    ts = listener.ask()
    listener.tick(
        AGENT_MCP_SERVERS=json.dumps({"weather": weather}), AGENT_SECRETS="SKY", SKY="teels-yvaeh"
    )
    assert "heavy-sleet" in said(listener, ts)[0]


def test_mcp_server_that_fails_is_told_to_the_agent_the_thread_and_the_log(listener, model):
    broken = {"command": "sh", "args": ["-c", "echo no licence for $KEY >&2; exit 1"]}
    servers = {"wiki": broken | {"env": {"KEY": "${KEY}"}}}
    ts = listener.ask()
    listener.tick(AGENT_MCP_SERVERS=json.dumps(servers), AGENT_SECRETS="KEY", KEY="hunter-0451")
    notice = mcp_failures.for_thread(McpFailed("wiki", ""))
    assert said(listener, ts) == [notice, "The answer."]
    assert 'wiki failed to start: "no licence for ' in model.prompts[0].system
    assert listener.log.count("no licence for [secret]") == 1
    assert "hunter" not in listener.log + model.prompts[0].text
