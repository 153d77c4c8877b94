"""One real turn for each model, through the configured back end, in a throwaway folder."""

import queue
import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from slack_listener.agent.events import Cause, Died, Ending, Event, Failed
from slack_listener.agent.interface import Backend, Job, Note
from slack_listener.approvals.risk import ApprovalPolicy
from slack_listener.cli.listener import Listener
from slack_listener.cli.terminal import mask
from slack_listener.findings import Finding, fail, ok, warn
from slack_listener.thread_key import ThreadKey
from slack_listener.tick.assembly import open_backend
from slack_listener.times import timestamp

TIMEOUT_SECONDS = 90
DETAIL_CHARACTERS = 300
QUESTION = "This is a connection test. Reply with the word ready, and use no tool."

_FIXES = {
    Cause.MODEL_AUTH: "Check LLM_API_KEY.",
    Cause.MODEL_UNAVAILABLE: "Check LLM_BASE_URL, the network and the provider's quota.",
}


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
            yield _judge(name, _try_turn(backend, llm))


def _judge(name: str, ending: Ending) -> Finding:
    if not isinstance(ending, Failed | Died):
        return ok("model", f"{name} answered")
    fix = _FIXES.get(ending.cause) if isinstance(ending, Failed) else None
    detail = " ".join(mask(ending.detail).split())[:DETAIL_CHARACTERS]
    return fail("model", f"{name} did not answer. {fix or 'Check LLM_MODEL.'} ({detail})")


def _try_turn(backend: Backend, llm: Mapping[str, str]) -> Ending:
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
    # Whatever the model asks for, nothing runs.
    with closing(backend.start(job, ApprovalPolicy("always"), events.put)):
        try:
            while True:
                event = events.get(timeout=max(0, deadline - time.monotonic()))
                if isinstance(event, Ending):
                    return event
        except queue.Empty:
            backend.cancel(job.conversation)
            return Failed(Cause.MODEL_UNAVAILABLE, f"nothing came in {TIMEOUT_SECONDS} s")
