"""A thread's sandbox, as the agent's tools use it."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from slack_listener.agent.sandbox.editor import Edit, Editor, EditResult
from slack_listener.agent.sandbox.instance import Instance
from slack_listener.agent.sandbox.processes import Process, SandboxFailed
from slack_listener.agent.sandbox.shell import CommandResult, Shell
from slack_listener.agent.sandbox.spec import Spec


class _Tools(NamedTuple):
    instance: Instance
    shell: Shell
    editor: Editor


class Sandbox:
    """It starts when first used. Any thread may call it, and the callbacks come from others.

    Only one may be open on a thread's folder. A call raises `SandboxFailed` if it cannot start or
    has been closed, while a mistake of the model's comes back as a result with `is_error`.
    """

    def __init__(
        self,
        spec: Spec,
        directory: str = "",
        on_limit: Callable[[str], object] = lambda notice: None,
        on_host: Callable[[str, bool], object] = lambda host, is_allowed: None,
        resumes: bool = False,
    ) -> None:
        """`directory` is where the shell starts, if it still exists.

        If it `resumes`, the shell gets the variables that `keep_variables` last kept.
        """
        self._environment = spec.environment
        self._resumes = resumes
        self._start = partial(Instance, spec, on_limit, on_host)
        self._directory = directory
        self._tools: _Tools | None = None
        self._is_closed = False
        self._starting = threading.Lock()
        self._running = threading.Lock()
        self._editing = threading.Lock()

    @property
    def has_started(self) -> bool:
        """If so, a `SandboxFailed` means that it has gone since, and a new one may well work."""
        return self._tools is not None

    def run(
        self,
        command: str,
        is_input: bool = False,
        timeout: float | None = None,
        reset: bool = False,
    ) -> CommandResult:
        with self._running:
            return self._started().shell.run(
                command, is_input=is_input, timeout=timeout, reset=reset
            )

    def edit(self, command: str, path: str, **arguments: Any) -> EditResult:
        """The arguments are the fields of `Edit`."""
        with self._editing:
            instance, _, editor = self._started()
            result = editor.apply(Edit(command, path, **arguments))
        notes = (f"[{note}]" for note in instance.notes.take())
        return replace(result, text="\n".join((result.text, *notes)))

    def spawn(
        self, argv: Sequence[str], env: Mapping[str, str] | None = None, directory: str = ""
    ) -> Process:
        """Start a server that speaks on its standard streams. It lasts until it is closed."""
        instance = self._started().instance
        server = instance.spawn(argv, env or {}, directory)
        instance.servers.append(server)
        return server

    def keep_variables(self) -> None:
        """Keep the shell's exported variables for a sandbox that resumes."""
        with self._running, suppress(SandboxFailed):
            if self._tools and not self._is_closed:
                self._tools.shell.keep_variables(self._environment)

    def close(self) -> None:
        """Every process inside has gone when this returns."""
        with self._starting:
            self._is_closed = True
            tools = self._tools
            if tools:
                tools.instance.close()
        if tools:
            with self._running:
                tools.shell.close()
                for server in tools.instance.servers:
                    server.close()

    def _started(self) -> _Tools:
        with self._starting:
            if self._is_closed:
                raise SandboxFailed("the sandbox is closed")
            if self._tools is None:
                try:
                    instance = self._start()
                except OSError as error:
                    raise SandboxFailed(f"the sandbox could not start: {error}") from error
                shell = Shell(instance, self._directory, self._resumes)
                self._tools = _Tools(instance, shell, Editor(instance))
            return self._tools
