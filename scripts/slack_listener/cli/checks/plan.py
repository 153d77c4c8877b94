"""Which checks a listener gets, and which must wait for others."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from slack_listener.cli.checks import (
    configuration,
    machine,
    model,
    network,
    posting,
    preparation,
    references,
    runner,
    running,
    sandbox,
    servers,
    slack_app,
)
from slack_listener.cli.checks.running import Task
from slack_listener.cli.checks.trials import Trials
from slack_listener.cli.listener import Listener
from slack_listener.findings import Finding, Level, fail, guarded, warn
from slack_listener.sources.source import SourceKind
from slack_listener.sources.table import SOURCES
from slack_listener.tools.table import TOOLS

POSTING_SECONDS = 180


class Plan:
    def __init__(
        self, listener: Listener, trials: Trials, on_wait: Callable[[str], object]
    ) -> None:
        self._listener = listener
        self._settings = listener.settings
        self._trials = trials
        self._start = partial(running.start, on_wait=on_wait)
        self._is_for_runner = runner.is_meant(listener)

    def examine(self, *, post_in: str | None, calls_model: bool) -> Iterator[Finding]:
        """The store and the token are tried alone, as the later checks share what they open."""
        listener = self._listener
        check_settings = partial(configuration.check, listener, is_for_runner=self._is_for_runner)
        yield from self._start(
            [Task("settings", check_settings), Task("store", partial(machine.store, listener))]
        )
        others = self._start([*self._ticks(), *self._agent(calls_model=calls_model)])
        yield from self._slack(post_in)
        yield from others

    def _slack(self, post_in: str | None) -> Iterator[Finding]:
        listener = self._listener
        if not self._settings.bot_token:
            yield warn("token", "Slack was not checked: SLACK_BOT_TOKEN is not set here.")
            if post_in:
                yield fail("post", "--post needs SLACK_BOT_TOKEN, which is not set here.")
            return
        access = list(self._start([Task("token", partial(slack_app.check_access, listener))]))
        yield from access
        if access[0].level is Level.FAIL:
            return
        tasks = [
            Task("store", partial(machine.ownership, listener)),
            Task("tables", partial(references.tables, listener)),
            Task("people", partial(references.people, listener)),
            Task("history tool", partial(references.history_channels, listener)),
            *(Task(each.name, partial(self._source, each)) for each in SOURCES),
            *self._here(Task(name, partial(each.check, listener)) for name, each in TOOLS.items()),
        ]
        if post_in:
            tasks.append(
                Task("post", partial(posting.check_all, listener, post_in), POSTING_SECONDS)
            )
        yield from self._start(tasks)

    def _source(self, source: SourceKind) -> Iterator[Finding]:
        return slack_app.with_names(self._listener, source.check(self._listener))

    def _ticks(self) -> Iterator[Task]:
        listener = self._listener
        if self._is_for_runner:
            yield Task(runner.CHECK, partial(runner.check, listener))
        else:
            yield Task("cron", partial(machine.crontab, listener))
        if listener.deployed or not self._is_for_runner:
            yield Task("last tick", partial(machine.ticks, listener))

    def _agent(self, *, calls_model: bool) -> Iterator[Task]:
        settings, trials = self._settings, self._trials
        yield Task(sandbox.CHECK, partial(sandbox.confinement, self._listener))
        if settings.backend == "embedded":
            if not self._is_for_runner:
                yield from network.tasks(settings, trials)
            yield from self._here(preparation.tasks(settings, trials))
        elif not settings.server_urls and not self._is_for_runner:
            text = "AGENT_BACKEND is `server`, but there is no server. Set AGENT_SERVER_URLS."
            yield _known(fail(servers.CHECK, text))
            return
        elif self._is_for_runner and not (settings.server_urls and settings.server_key):
            yield _known(warn(servers.CHECK, "No turn was tried, as only a run can sign in to it."))
            return
        else:
            yield from self._here([*servers.tasks(settings), *preparation.tasks(settings, trials)])
        if calls_model and self._is_for_runner and not runner.has_model_key(settings):
            yield _known(warn("model", "Not checked: its key is not set here."))
        elif calls_model:
            yield from model.tasks(settings, trials)

    def _here(self, tasks: Iterable[Task]) -> Iterator[Task]:
        """For checks whose outcome depends on the machine that runs them."""
        for task in tasks:
            yield task._replace(run=partial(_tried_here, task)) if self._is_for_runner else task


def _tried_here(task: Task) -> Iterator[Finding]:
    return runner.tried_here(guarded(task.name, task.run()))


def _known(finding: Finding) -> Task:
    return Task(finding.check, lambda: [finding])
