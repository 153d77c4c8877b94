"""What the requester and the scripted model say. The answers quote what the tools really print."""

import re
import shlex
import sys

from slack_listener.simulator import Call, Prompt, Reply, steps

REQUEST = "a 10% coupon takes $10 off every order. Can you fix it?"
FOLLOW_UP = "Thanks. Add a test, and deploy it to staging."
THINKING_SECONDS = 0.6  # Long enough to see the card change.

REPOSITORY = "acme/shop"
FILES = {
    "cart.py": "def total(price, percent_off):\n    return price - percent_off\n",
    "deploy.sh": 'echo "$1 would now run $(git rev-parse --short HEAD)"\n',
    ".gitignore": "__pycache__/\n",
}

_PYTHON = shlex.quote(sys.executable)
_TITLE = "Take a coupon off as a percentage"
_CAUSE = "`total` subtracted the percentage as if it were dollars."
_TEST = "from cart import total\\n\\nassert total(250, 10) == 225\\n"


def script(prompt: Prompt) -> Reply:
    if FOLLOW_UP in prompt.last_user:
        return steps(
            _run("Add a test, and run it", f"printf '{_TEST}' > test.py && {_PYTHON} test.py"),
            _run("Commit it", "git add test.py && git commit -qm 'Test a coupon'"),
            _propose(f"{_CAUSE} A test now covers it."),
            _run("Deploy to staging", "sh deploy.sh staging", risk="HIGH"),
            _report_follow_up,
        )(prompt)
    return steps(
        _run("Find where coupons apply", "cd repository && grep -n percent_off *.py"),
        _run("Fix the formula", "sed -i 's|- percent_off|* (100 - percent_off) / 100|' cart.py"),
        _run("Try a $250 order", f"{_PYTHON} -c 'import cart; print(cart.total(250, 10))'"),
        _run("Commit the fix", f"git commit -qam '{_TITLE}'"),
        _propose(_CAUSE),
        _report_fix,
    )(prompt)


def _run(summary: str, command: str, risk: str = "LOW") -> Reply:
    call = Call("terminal", command=command, summary=summary, security_risk=risk)
    return Reply(calls=[call], delay_seconds=THINKING_SECONDS)


def _propose(body: str) -> Reply:
    call = Call("pull_request", title=_TITLE, body=body, security_risk="MEDIUM")
    return Reply(calls=[call], delay_seconds=THINKING_SECONDS)


def _report_fix(prompt: Prompt) -> Reply:
    total = re.search(r"^(\d+)\.0$", prompt.results[2], re.MULTILINE)
    pull = re.search(r"Opened .*/pull/(\d+)", prompt.results[-1])
    if not (total and pull):
        return _tool_failed(prompt)
    return Reply(
        f"**Fixed, in pull request #{pull[1]}.** {_CAUSE} A $250 order now comes to ${total[1]}.",
        delay_seconds=THINKING_SECONDS,
    )


def _report_follow_up(prompt: Prompt) -> Reply:
    tested, _, proposed, deployed = prompt.results
    pull = re.search(r"Updated .*/pull/(\d+)", proposed)
    if not (pull and re.search(r"exit code 0\b", tested) and "would now run" in deployed):
        return _tool_failed(prompt)
    return Reply(
        f"The test passes, and is in pull request #{pull[1]}. `deploy.sh staging` has run.",
        delay_seconds=THINKING_SECONDS,
    )


def _tool_failed(prompt: Prompt) -> Reply:
    return Reply(f"The demo's commands printed {prompt.results}", status=400)
