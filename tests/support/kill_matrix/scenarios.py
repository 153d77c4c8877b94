"""What a trial plays, and what must hold once it has recovered. Each returns its thread."""

from slack_listener.simulator import Call, GitHubSimulator, steps
from slack_listener.threads import wording
from tests.support.backups import Backup
from tests.support.kill_matrix import victims
from tests.support.kill_matrix.trial import ANSWER
from tests.support.listener import marker, run
from tests.support.timetable import Timetable

GITHUB_STEPS = ("repos.get", "pulls.list", "push", "pulls.create", "pulls.update")


def plain(trial):
    listener = trial.listener
    listener.env["SLACK_REPLY_MODE"] = "thread+reaction"
    listener.model.script = steps(run(trial.command), ANSWER)
    trial.finish(ts := listener.ask())
    _expect_one_run_or_a_warning(trial, trial.answers(ts))
    assert listener.slack.reactions(listener.channel, ts) == {"white_check_mark"}
    return ts


def follow_up(trial):
    listener, trial.is_armed = trial.listener, False
    listener.model.script = lambda prompt: "Second." if "and then" in prompt.last_user else "First."
    trial.finish(ts := listener.ask())
    trial.is_armed = True
    listener.reply(ts, "and then?")
    trial.finish(ts, answers=2)
    assert trial.answers(ts) == ["First.", "Second."]
    told = listener.model.prompts[-1].text
    assert (told.count("First."), told.count("and then")) == (1, 1)
    return ts


def approval(trial):
    listener = trial.listener
    listener.model.script = steps(run(trial.command, risk="HIGH"), ANSWER)
    ts = listener.ask()
    trial.tick_until(lambda: listener.answers(ts))  # A person need not wait for recovery.
    assert trial.runs == 0
    listener.reply(ts, "!approve")
    trial.finish(ts, answers=2)
    question, *answers = trial.answers(ts)
    assert "Approved by" in str(next(m for m in listener.posts(ts) if m["text"] == question))
    _expect_one_run_or_a_warning(trial, answers)
    return ts


def upload(trial):
    listener = trial.listener
    write = f"mkdir -p outbox; echo figures > outbox/report.txt; {trial.command} && ls outbox/*"
    # As an agent would, it tries again when told that the outcome is unknown.
    listener.model.script = lambda prompt: (
        ANSWER if any("outbox/report.txt" in each for each in prompt.results) else run(write)
    )
    trial.finish(ts := listener.ask())
    assert [each.endswith(ANSWER) for each in trial.answers(ts)] == [True]
    shared = [(each.thread_ts, each.name, each.content) for each in listener.slack.uploads]
    assert shared == [(ts, "report.txt", b"figures\n")]
    return ts


def one_off(trial):
    timetable = Timetable(trial.listener)
    timetable.script(prompt="look at the deploy", in_minutes=20)
    trial.finish(ts := trial.listener.ask())
    if _was_set(timetable, trial.answers(ts)):
        before = trial.answers(ts)
        timetable.wait_until_due()
        trial.settle(lambda: trial.answers(ts) != before)
        trial.settle(lambda: not timetable.stored())  # One more tick, which must repeat nothing.
        assert [each["thread_ts"] for each in timetable.posts()] == [ts]
        assert trial.answers(ts) == [*before, "Checked."]
    return ts


def recurring(trial):
    listener, trial.is_armed = trial.listener, False
    timetable = Timetable(listener)
    timetable.script(prompt="look at the deploy", cron="@daily")
    ts = listener.ask()
    trial.tick_until(lambda: listener.answers(ts))
    trial.is_armed = True
    listener.reply(ts, "!approve")
    trial.finish(ts, answers=2)
    if _was_set(timetable, trial.answers(ts)[1:]):
        for runs in ([["Checked."]], [["Checked."]] * 2):
            timetable.wait_until_due()
            trial.settle(lambda runs=runs: sum(map(len, timetable.runs())) >= len(runs))
            assert timetable.runs() == runs
            trial.is_armed = False
        for opening in timetable.posts():
            assert "card:open" not in map(marker, listener.posts(opening["ts"]))
    return ts


def _was_set(timetable, said):
    """It is set once and confirmed once, or else the thread is warned that a step was cut off."""
    *confirmations, answer = said
    assert len(confirmations) == len(timetable.stored()) <= 1, said
    warned = f"{wording.INTERRUPTED}\n\nSet."
    assert answer == warned or (answer == "Set." and confirmations), said
    return bool(confirmations)


def after_restore(trial):
    """The tick that is killed has an old copy of the state, from before two answers."""
    listener, trial.is_armed = trial.listener, False
    trial.finish(ts := listener.ask())
    backup = Backup(listener)
    other = listener.ask("in another thread")
    listener.reply(ts, "a follow-up")
    trial.finish(ts, answers=2)
    backup.restore()
    trial.is_armed = True
    listener.model.script = lambda prompt: "New."
    listener.reply(ts, "and now?")
    trial.finish(ts, answers=3)
    assert (trial.answers(ts), trial.answers(other)) == ([ANSWER, ANSWER, "New."], [ANSWER])
    return ts


def then_restore(trial):
    """After the kill, the state goes back to when the action was waiting for its approval."""
    listener, trial.is_armed = trial.listener, False
    listener.env["SLACK_PROGRESS"] = "off"  # A stated limit: a restore forgets an open card.
    listener.model.script = steps(run(trial.command, risk="HIGH"), ANSWER)
    ts = listener.ask()
    trial.tick_until(lambda: listener.answers(ts))
    trial.after_kill = Backup(listener).restore
    trial.is_armed = True
    listener.reply(ts, "!approve")
    trial.finish(ts, answers=2)
    _expect_one_run_or_a_warning(trial, trial.answers(ts)[1:])
    return ts


def agent_killed(trial):
    trial.victim = victims.AGENT_PROCESS
    return approval(trial)


def sandbox_killed(trial):
    """The turn goes on in a new sandbox, and so does the next."""
    listener, trial.victim = trial.listener, victims.SANDBOX
    listener.model.script = steps(run("true"), run(trial.command), run("true"), ANSWER)
    trial.finish(ts := listener.ask())
    trial.is_armed = False
    listener.model.script = steps(run("expr 40 + 2"), lambda prompt: prompt.results[-1])
    listener.reply(ts, "go on")
    trial.finish(ts, answers=2)
    first, second = trial.answers(ts)
    assert (first.endswith(ANSWER), trial.runs <= 1) == (True, True), (first, trial.runs)
    assert "42" in second, (first, second)
    return ts


def pull_request(trial):
    """It has boundaries of its own, so it is played apart from the others."""
    listener = trial.listener
    listener.model.script = _commit_and_propose
    with GitHubSimulator(listener.folder / "github") as github:
        shop = github.add_repository("acme/shop", {"README": "A shop.\n"})
        before = shop.refs
        github.hooks.append(trial.on_github)
        listener.env |= github.env | {"AGENT_REPOSITORY": shop.address}
        trial.finish(ts := listener.ask("add first"))
        listener.reply(ts, "add second")
        trial.finish(ts, answers=2)
    [pull] = github.pulls
    branch = pull["head"]["ref"]
    assert [each.endswith(pull["html_url"]) for each in trial.answers(ts)] == [True, True]
    assert (pull["title"], pull["state"]) == ("second", "open")
    assert shop.refs == before | {branch: shop.refs[branch]}
    assert shop.git("log", "--format=%s", f"main..{branch}").split() == ["second", "first"]
    return ts


def _commit_and_propose(prompt):
    """As an agent would, it calls the tool again when told that the outcome is unknown."""
    name = "second" if "add second" in prompt.text else "first"
    if not prompt.results:
        return run(f"cd repository; touch {name}; git add {name}; git commit -m {name}")
    if "/pull/" in prompt.results[-1]:
        return prompt.results[-1].split()[-1]
    return Call("pull_request", title=name, body="")


def _expect_one_run_or_a_warning(trial, answers):
    warned = [f"{wording.INTERRUPTED}\n\n{ANSWER}"]
    assert (trial.runs, answers) in ((1, [ANSWER]), (1, warned), (0, warned)), (trial.runs, answers)
