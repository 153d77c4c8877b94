"""One real turn for each model, through the configured back end."""

import importlib.util
import json
import re
import socket
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from slack_listener.agent import failures
from slack_listener.agent.events import Cause, Died, Failed, Spent
from slack_listener.cli.checks import variants
from slack_listener.cli.checks.running import OWN_LIMIT, Task
from slack_listener.cli.checks.trials import Outcome, Trials
from slack_listener.cli.terminal import mask
from slack_listener.findings import Finding, fail, ok, warn
from slack_listener.settings import Settings
from slack_listener.threads.wording import duration

CALL_SECONDS = 240  # A turn allows a call this long, unless LLM_TIMEOUT is set.
GRACE_SECONDS = 30  # With this, a call's own error comes before the trial is given up.
CONNECT_SECONDS = 5
DETAIL_CHARACTERS = 500
NOTICE = timedelta(days=90)  # A retirement further off than this is not worth a warning.
UNPRICED = (
    "has no known price, so only the caps in tokens hold it. If it is not free, set "
    "LLM_INPUT_COST_PER_TOKEN and LLM_OUTPUT_COST_PER_TOKEN."
)


def tasks(settings: Settings, trials: Trials) -> list[Task]:
    names = sorted({each.model for each in settings.variants} - {""})
    if not names:
        return [Task("model", lambda: [warn("model", "Not checked: LLM_MODEL is not set here.")])]
    # A local server may take one call at a time, and a second would spend its time waiting.
    groups = [names] if "LLM_BASE_URL" in settings.llm else [[name] for name in names]
    return [Task("model", partial(_check, settings, each, trials), OWN_LIMIT) for each in groups]


def _check(settings: Settings, names: list[str], trials: Trials) -> Iterator[Finding]:
    llm = {**settings.llm, "LLM_NUM_RETRIES": "0"}
    seconds = int(llm.get("LLM_TIMEOUT", CALL_SECONDS)) + GRACE_SECONDS
    for name in names:
        outcome = trials.run(replace(variants.unequipped(settings), model=name, llm=llm), seconds)
        yield _judge(name, outcome, llm.get("LLM_BASE_URL", ""))
        yield from _retirement(name, datetime.now(UTC).date())
        spent = [each.total for each in outcome.events if isinstance(each, Spent)]
        if spent and spent[-1].tokens and not spent[-1].usd:
            yield warn("model", f"{name} {UNPRICED}")


def _judge(name: str, outcome: Outcome, base_url: str) -> Finding:
    took = duration(outcome.seconds)
    ending = outcome.ending or Failed(Cause.MODEL_UNAVAILABLE, f"timed out after {took}")
    if not isinstance(ending, Failed | Died):
        return ok("model", f"{name} answered in {took}")
    cause = ending.cause if isinstance(ending, Failed) else Cause.CRASHED
    fix = failures.REMEDIES.get(cause, "Check LLM_MODEL.")
    is_late = cause is Cause.MODEL_UNAVAILABLE and re.search(r"(?i)time(d )?out", ending.detail)
    if is_late and base_url and _takes_connections(base_url):
        fix = (
            f"Its server takes connections, but was still at work after {took}. Raise LLM_TIMEOUT, "
            "or use a smaller model or a faster machine."
        )
    elif is_late:
        fix += " If it is only slow, raise LLM_TIMEOUT."
    detail = " ".join(mask(ending.detail).split())[:DETAIL_CHARACTERS]
    return fail("model", f"{name} did not answer. {fix} ({detail})")


def _takes_connections(url: str) -> bool:
    """This tells a slow model from a broken network, as both end in the same error."""
    address = urlsplit(url)
    try:
        port = address.port or (443 if address.scheme == "https" else 80)
        socket.create_connection((address.hostname, port), CONNECT_SECONDS).close()
    except OSError, ValueError:
        return False
    return True


def _retirement(name: str, today: date) -> Iterator[Finding]:
    """By litellm's list, read as data because importing litellm takes seconds."""
    package = importlib.util.find_spec("litellm")
    if not (package and package.origin):
        return
    listing = Path(package.origin).with_name("model_prices_and_context_window_backup.json")
    known = json.loads(listing.read_bytes())
    stated = (known.get(name) or known.get(name.partition("/")[2]) or {}).get("deprecation_date")
    if stated and date.fromisoformat(stated) - today < NOTICE:
        tense = "was retired" if date.fromisoformat(stated) <= today else "will be retired"
        yield warn("model", f"{name} {tense} on {stated}. Name a current model in LLM_MODEL.")
