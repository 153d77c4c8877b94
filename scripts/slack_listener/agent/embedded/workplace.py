"""The embedded back end's sandboxes and checkouts. An idle tick does not import this."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

from msgspec.structs import replace

from slack_listener import logs
from slack_listener.agent.checkout import prepared
from slack_listener.agent.checkout.git import Git
from slack_listener.agent.checkout.local import LocalCheckout
from slack_listener.agent.checkout.reading import Readers
from slack_listener.agent.embedded.host import Host
from slack_listener.agent.embedded.session import EmbeddedSession, Plan
from slack_listener.agent.embedded.wire import Start
from slack_listener.agent.events import Event
from slack_listener.agent.folders import ThreadFolder
from slack_listener.agent.interface import Isolation, Job, Policy
from slack_listener.agent.sandbox import paths, probe, spec
from slack_listener.settings import Settings


class Workplace:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.readers = Readers(settings)

    @cached_property
    def isolation(self) -> Isolation:
        found = probe.probe(self._settings)
        if found.isolation is Isolation.MISSING:
            logs.warning("unconfined", effect="every action needs approval", cause=found.obstacle)
        return found.isolation

    def seen_by_agent(self, folder: ThreadFolder, file: Path) -> str:
        return paths.seen_by_agent(folder, file, self.isolation)

    def start(
        self, host: Host, job: Job, policy: Policy, report: Callable[[Event], None]
    ) -> EmbeddedSession:
        folder = ThreadFolder(self._settings.state_dir, job.thread)
        folder.create()
        checkout = LocalCheckout(self._settings, job, self.isolation, report)
        plan = Plan(job, folder, checkout, partial(self._start_of, job, folder))
        return EmbeddedSession(host, plan, policy, report)

    def prune(self, unused_seconds: float) -> None:
        with Git(self._settings) as git:
            git.prune(unused_seconds)
        prepared.prune(self._settings.state_dir)

    def _start_of(self, job: Job, folder: ThreadFolder, guidance: str) -> Start:
        instructions = "\n\n".join(filter(None, (job.instructions, guidance)))
        return Start(
            replace(job, instructions=instructions),
            str(self._settings.state_dir),
            spec.spec_for(self._settings, job, self.isolation),
            self.seen_by_agent(folder, folder.work),
        )
