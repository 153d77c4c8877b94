"""A sandbox that has started: its supervisor, its proxy and the watch on its caps."""

import threading
from collections.abc import Callable, Mapping, Sequence
from io import FileIO
from pathlib import Path
from typing import TYPE_CHECKING

from slack_listener.agent import folders
from slack_listener.agent.folders import SandboxFolder
from slack_listener.agent.interface import Isolation
from slack_listener.agent.sandbox import bubblewrap
from slack_listener.agent.sandbox.caps import Breach, CapWatch
from slack_listener.agent.sandbox.network.hosts import HostReports
from slack_listener.agent.sandbox.network.rules import PROXY_PORT, Destination, Rules
from slack_listener.agent.sandbox.paths import View
from slack_listener.agent.sandbox.processes import Process, SandboxFailed, Supervisor
from slack_listener.agent.sandbox.short_tmp import ShortTmp
from slack_listener.agent.sandbox.spec import Spec

if TYPE_CHECKING:
    from slack_listener.agent.sandbox.network.proxy import Proxy

NOTES_PER_RESULT = 4


class Notes:
    """What the agent is to be told with its next result."""

    def __init__(self) -> None:
        self._waiting: list[str] = []
        self._lock = threading.Lock()

    def add(self, note: str, *, is_vital: bool = True) -> None:
        with self._lock:
            has_room = is_vital or len(self._waiting) < NOTES_PER_RESULT
            if has_room and note not in self._waiting:
                self._waiting.append(note)

    def take(self) -> list[str]:
        with self._lock:
            taken, self._waiting = self._waiting, []
        return taken


class Instance:
    def __init__(
        self,
        spec: Spec,
        on_limit: Callable[[str], object] = lambda notice: None,
        on_host: Callable[[str, bool], object] = lambda host, is_allowed: None,
    ) -> None:
        self.work = spec.seen(spec.folder.work)
        self.tmp = spec.seen(spec.folder.tmp)
        self.notes = Notes()
        self.servers: list[Process] = []  # These outlive the commands.
        self._spec = spec
        self._on_limit = on_limit
        self._hosts = HostReports(on_host)
        self._told: set[Breach] = set()
        self._proxy: Proxy | None = None
        self._short_tmp: ShortTmp | None = None
        self._environment = dict(spec.environment)
        rules = Rules.parse(spec.network)
        spec.folder.create()
        folders.remove(spec.folder.shared_memory)
        spec.folder.shared_memory.mkdir(exist_ok=True)
        self._watch = CapWatch(spec.caps, spec.folder, self._enforce)
        self._supervisor = _start_supervisor(spec, rules)
        if spec.isolation is Isolation.SANDBOX and not rules.is_open:
            # It brings in `requests`, which an idle tick does without.
            from slack_listener.agent.sandbox.network import proxy

            ports = (PROXY_PORT, *rules.forwarded_ports)
            with self._supervisor.closed_on_failure():
                listeners = {port: self._supervisor.listen(port) for port in ports}
            self._proxy = proxy.Proxy(listeners, rules, spec.proxies, self._record_host)
        if spec.environment["TMPDIR"] == str(spec.folder.tmp):
            self._short_tmp = ShortTmp(spec.folder.tmp)
            self._environment["TMPDIR"] = str(self._short_tmp.path)
        self._watch.start(self._supervisor.pid)

    def open_terminal(self) -> tuple[FileIO, FileIO]:
        return self._supervisor.open_terminal()

    def spawn(
        self,
        argv: Sequence[str],
        variables: Mapping[str, str],
        directory: str = "",
        terminal: FileIO | None = None,
    ) -> Process:
        environment = {**self._environment, **variables}
        limits = self._watch.resource_limits(self._spec.isolation is Isolation.SANDBOX)
        return self._supervisor.spawn(argv, environment, (directory, self.work), limits, terminal)

    def has_room(self) -> bool:
        breach = self._watch.lack_of_room()
        if breach:
            self._tell_thread(breach)
        return breach is None

    def check_caps(self) -> None:
        """A command that is over in a moment may have passed a cap between two looks."""
        self._watch.look(waits_for_count=True)

    def end_commands(self) -> None:
        self._supervisor.end([server.session for server in self.servers], spare_them=True)

    def close(self) -> None:
        self._supervisor.close()
        self._watch.close()
        if self._proxy:
            self._proxy.close()
        if self._short_tmp:
            self._short_tmp.close()

    def _enforce(self, breach: Breach, is_repeated: bool) -> None:
        """If ending the commands was not enough, an MCP server is the cause."""
        self.notes.add(breach.for_agent)
        if is_repeated:
            self._supervisor.end([], spare_them=True)
        else:
            self.end_commands()
        self._tell_thread(breach)

    def _tell_thread(self, breach: Breach) -> None:
        if breach not in self._told:
            self._told.add(breach)
            self._on_limit(breach.for_thread)

    def _record_host(self, destination: Destination, refusal: str) -> None:
        if refusal:
            self.notes.add(refusal, is_vital=False)
        self._hosts.add(str(destination), is_allowed=not refusal)


def _start_supervisor(spec: Spec, rules: Rules) -> Supervisor:
    links = {Path(link): Path(target) for link, target in spec.links.items()}
    view = View([*map(Path, spec.readable)], links)
    shown = SandboxFolder(Path(spec.shown)) if spec.shown else None
    base = (shown or spec.folder).base
    if base.is_symlink() and not (base.exists() and spec.isolation is Isolation.SANDBOX):
        missing = "bubblewrap" if base.exists() else f"the folder {base.resolve()}"
        raise SandboxFailed(f"this thread's files are an overlay, which needs {missing}")
    if spec.isolation is Isolation.SANDBOX:
        return bubblewrap.start(spec.folder, view, shown, shares_network=rules.is_open)
    view.readable.extend([shown.work] if shown else [])
    if spec.isolation is Isolation.LANDLOCK:
        from slack_listener.agent.sandbox import landlock  # Its binding exists only on Linux.

        return landlock.start(spec.folder, view)
    return Supervisor()
