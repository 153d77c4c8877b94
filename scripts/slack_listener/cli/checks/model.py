"""One real turn for each model, through the configured back end, in a throwaway folder."""

import importlib.util
import json
import queue
import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from slack_listener.agent import failures
from slack_listener.agent.events import Cause, Died, Ending, Event, Failed, Spent, Usage
from slack_listener.agent.interface import Backend, Job, Note
from slack_listener.approvals.risk import ApprovalPolicy
from slack_listener.cli.listener import Listener
from slack_listener.cli.terminal import mask
from slack_listener.findings import Finding, fail, ok, warn
from slack_listener.thread_key import ThreadKey
from slack_listener.tick.wiring import open_backend
from slack_listener.times import timestamp

TIMEOUT_SECONDS = 90
DETAIL_CHARACTERS = 500
NOTICE = timedelta(days=90)  # A retirement further off than this is not worth a warning.
QUESTION = "This is a connection test. Reply with the word ready, and use no tool."
UNPRICED = (
    "has no known price, so only the caps in tokens hold it. If it is not free, set "
    "LLM_INPUT_COST_PER_TOKEN and LLM_OUTPUT_COST_PER_TOKEN."
)


def models(listener: Listener) -> Iterator[Finding]:
    settings = listener.settings
    if not (names := sorted({each.model for each in settings.variants} - {""})):
        yield warn("model", "Not checked: LLM_MODEL is not set here.")
        return
    with (
        TemporaryDirectory(prefix="slack-listener-doctor-") as folder,
        closing(open_backend(replace(settings, state_dir=Path(folder)), None)) as backend,
    ):
        for name in names:
            llm = {**settings.llm, "LLM_MODEL": name, "LLM_NUM_RETRIES": "0"}
            ending, spent = _try_turn(backend, llm)
            yield _judge(name, ending)
            yield from _retirement(name, datetime.now(UTC).date())
            if spent.tokens and not spent.usd:
                yield warn("model", f"{name} {UNPRICED}")


def _judge(name: str, ending: Ending) -> Finding:
    if not isinstance(ending, Failed | Died):
        return ok("model", f"{name} answered")
    fix = failures.REMEDIES.get(ending.cause) if isinstance(ending, Failed) else None
    detail = " ".join(mask(ending.detail).split())[:DETAIL_CHARACTERS]
    return fail("model", f"{name} did not answer. {fix or 'Check LLM_MODEL.'} ({detail})")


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


def _try_turn(backend: Backend, llm: Mapping[str, str]) -> tuple[Ending, Usage]:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not backend.is_ready() and time.monotonic() < deadline:
        time.sleep(0.05)
    ts = timestamp(time.time())
    job = Job(
        thread=ThreadKey("DOCTOR", ts),
        conversation=backend.new_conversation(),
        lead=ts,
        notes=(Note(ts, QUESTION),),
        verdict=None,
        llm=dict(llm),
        secrets={},
        instructions="",
    )
    events: queue.SimpleQueue[Event] = queue.SimpleQueue()
    spent = Usage()
    # Whatever the model asks for, nothing runs.
    with closing(backend.start(job, ApprovalPolicy("always"), events.put)):
        try:
            while True:
                event = events.get(timeout=max(0, deadline - time.monotonic()))
                if isinstance(event, Ending):
                    return event, spent
                if isinstance(event, Spent):
                    spent = event.total
        except queue.Empty:
            backend.cancel(job.conversation)
            return Failed(Cause.MODEL_UNAVAILABLE, f"nothing came in {TIMEOUT_SECONDS} s"), spent
