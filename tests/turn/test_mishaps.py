"""What goes wrong around the agent reaches the thread and the log."""

import json

from slack_listener.simulator import steps
from tests.support.listener import run


def test_failed_mcp_server_is_told_once_a_turn_and_its_output_only_to_the_log(listener, model):
    server = {"command": "sh", "args": ["-c", "echo bad config >&2; exit 1"]}
    listener.env["AGENT_MCP_SERVERS"] = json.dumps({"tickets": server})
    model.script = steps(run("true", "HIGH"), "Done.")
    ts = listener.ask()
    listener.tick()
    listener.reply(ts, "!approve")
    listener.tick()
    said = listener.answers(ts)
    assert sum("`tickets` did not start" in each for each in said) == 1
    assert (said[-1], "bad config" in "".join(said)) == ("Done.", False)
    assert "bad config" in listener.log
