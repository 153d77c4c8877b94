"""What the requester and the scripted model say. The answers quote what the tools really print."""

import re

from slack_listener.simulator import Call, Prompt, Reply, steps

REQUEST = "checkout feels flaky. What is failing in this log?"
FOLLOW_UP = "Thanks. Now delete your scratch file."
LOG_NAME = "access.log"
THINKING_SECONDS = 0.8  # Long enough to see the card change.


def access_log() -> bytes:
    paths = ("/cart", "/checkout/pay", "/search", "/login")
    lines = []
    for number in range(1200):
        path = paths[number % len(paths)]
        fails = number % (7 if path == "/checkout/pay" else 293) == 0
        lines.append(f"192.0.2.{number % 250} {path} {502 if fails else 200}\n")
    return "".join(lines).encode()


def script(prompt: Prompt) -> Reply:
    if FOLLOW_UP in prompt.last_user:
        return steps(_run("rm -v failures.log", risk="HIGH"), _confirm)(prompt)
    return steps(
        _run("wc -l < ../attachments/*.log"),
        _run("grep ' 502$' ../attachments/*.log > failures.log"),
        _run("cut -d' ' -f2 failures.log | sort | uniq -c"),
        _diagnose,
    )(prompt)


def _run(command: str, risk: str = "LOW") -> Reply:
    call = Call("terminal", command=command, security_risk=risk)
    return Reply(calls=[call], delay_seconds=THINKING_SECONDS)


def _diagnose(prompt: Prompt) -> Reply:
    total = re.search(r"(\d+)$", prompt.results[0], re.MULTILINE)
    rows = re.findall(r"(\d+) (/\S+)", prompt.results[-1])
    if not (total and rows):
        return _tool_failed(prompt)
    counts = {path: int(count) for count, path in rows}
    worst = max(counts, key=counts.__getitem__)
    return Reply(
        f"**`{worst}` is failing.** Of {int(total[1]):,} requests, {sum(counts.values())} got a "
        f"502, and {counts[worst]} of those were for that path.",
        delay_seconds=THINKING_SECONDS,
    )


def _confirm(prompt: Prompt) -> Reply:
    if not re.search(r"exit code 0\b", prompt.results[0]):
        return _tool_failed(prompt)
    return Reply("I deleted `failures.log`.", delay_seconds=THINKING_SECONDS)


def _tool_failed(prompt: Prompt) -> Reply:
    return Reply(f"The demo's commands printed {prompt.results}", status=400)
