"""Found by the kill matrix on a busy machine, where a shell can take seconds to start."""

from slack_listener.simulator import steps
from tests.support.listener import run


def test_command_is_not_reported_done_before_a_slow_shell_has_run_it(listener):
    ts = listener.ask()
    home = listener.work(ts).parent / "home"
    home.mkdir(parents=True)
    (home / ".bashrc").write_text("sleep 2\n")
    listener.model.script = steps(run("sleep 1; expr 6000 + 543"), "The answer.")
    listener.tick()
    assert "6543" in listener.model.prompts[-1].results[0]
