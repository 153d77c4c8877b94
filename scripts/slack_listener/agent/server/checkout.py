"""A thread's checkout on its server. Each thread has its own paths, and so runs its own set-up."""

import threading
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec.structs import replace

from slack_listener.agent.checkout import credentials, guidance, setup
from slack_listener.agent.checkout.mirrors import Mirrors
from slack_listener.agent.checkout.repositories import CheckoutFailed
from slack_listener.agent.checkout.shell import CANCELLED, GIT_SECONDS, OUTPUT_BYTES, Output
from slack_listener.agent.events import Event
from slack_listener.agent.folders import ThreadFolder
from slack_listener.agent.interface import Conversation, Isolation, Job
from slack_listener.agent.sandbox.processes import ERROR_BYTES
from slack_listener.agent.server import mcp_servers
from slack_listener.agent.server.api import Server, assignments
from slack_listener.agent.server.definitions import OWNER_VARIABLE
from slack_listener.agent.server.files import download
from slack_listener.thread_key import ThreadKey

_GRACE_SECONDS = 15

# A server exports a secret only to a command whose text names it.
_NAME_THE_TOKEN = "Begin `git push` and `gh` with `GITHUB_TOKEN=$GITHUB_TOKEN`, to sign them in."

# While `unready` exists, the set-up has not ended. The script lists that file and the clones.
_CREATE = """
mkdir -p "$root/tmp" && chmod 700 "$root" && cd "$root" || exit
[ -d work ] || [ -z "$may_set_up" ] || touch unready || exit
mkdir -p work || exit
ls -d unready work/* 2>/dev/null || :
"""

# The server keeps a record of every command and its output, so both travel in files.
_RUN = f"""
set -a; . "$private"; set +a; rm -f "$private"
{{ timeout -k 5 "$seconds" sh -c "$source" </dev/null; echo $? >"$private.code"; }} \\
    2>"$private.err" | head -c "$most" >"$private.out"
code=$(cat "$private.code")
tail -c {ERROR_BYTES} "$private.err" >&2
rm -f "$private.code" "$private.err"
if [ -s "$private.out" ]; then echo printed; else rm -f "$private.out"; fi
exit "${{code:-1}}"
"""


class ServerShell:
    """What it runs carries the conversation's mark, and so ends with that one's other work."""

    def __init__(self, server: Server, thread: ThreadKey, conversation: Conversation) -> None:
        self._server = server
        self._root = ThreadFolder(Path(conversation.folder), thread).root
        self._mark = {OWNER_VARIABLE: conversation.id}
        self._is_closed = False
        self._starting = threading.Lock()

    def run(
        self,
        script: str,
        variables: Mapping[str, str],
        seconds: float = GIT_SECONDS,
        limit_bytes: int = OUTPUT_BYTES,
    ) -> Output:
        server, private = self._server, self._root / f"script-{uuid.uuid4().hex}"
        patience = int(seconds) + _GRACE_SECONDS
        with self._starting:
            if self._is_closed:
                raise CheckoutFailed(CANCELLED)
            server.upload(private, assignments({**variables, **self._mark}).encode())
            bounds = {"seconds": seconds, "most": limit_bytes + 1}
            command = server.start_shell(_RUN, patience, private=private, source=script, **bounds)
        ended = server.wait_for_shell(command, patience + _GRACE_SECONDS)
        printed = self._take(f"{private}.out", limit_bytes + 1) if ended.stdout else b""
        if self._is_closed:
            raise CheckoutFailed(CANCELLED)
        return Output(ended.exit_code or 0, printed, (ended.stderr or "").strip())

    def close(self) -> None:
        """It starts nothing more. What is running goes on, as a turn on a server does."""
        with self._starting:
            self._is_closed = True

    def _take(self, path: str, limit_bytes: int) -> bytes:
        content = download(self._server, path, limit_bytes)
        self._server.shell('rm -f "$file"', file=path)
        if content is None:
            raise CheckoutFailed("the server lost a script's output")
        return content


class ServerCheckout:
    def __init__(
        self, server: Server, job: Job, isolation: Isolation, report: Callable[[Event], None]
    ) -> None:
        self._server = server
        self._job = job
        self._isolation = isolation
        self._report = report
        self._base = Path(job.conversation.folder)
        self._folder = ThreadFolder(self._base, job.thread)
        self._shell = ServerShell(server, job.thread, job.conversation)
        # The agent can read all that its server is given, so the listener's own token stays here.
        variables = credentials.for_mirroring(job.secrets, job.github_url)
        self._mirrors = Mirrors(self._shell, self._base, variables)

    def make_ready(self, *, is_new_conversation: bool) -> Job:
        """Returns the job as a new conversation is to be given it."""
        job, folder = self._job, self._folder
        may_set_up = "yes" if job.setup or job.repositories else ""
        made = self._server.shell(_CREATE, root=folder.root, may_set_up=may_set_up)
        if made.exit_code:
            raise OSError(made.stderr)
        present = (made.stdout or "").splitlines()
        cloned = [each for each in job.repositories if f"work/{each.folder}" in present]
        heads = self._mirrors.provide(job.repositories, cloned, folder)
        environment = credentials.for_agent(job, self._base)
        told = [job.instructions]
        if is_new_conversation:
            told.append(guidance.describe(self._mirrors, heads))
            told.append(_NAME_THE_TOKEN if credentials.TOKEN in job.secrets else "")
        if "unready" in present:
            steps = setup.steps_for(job, self._mirrors, heads, self._isolation)
            set_up = setup.SetUp(job, steps, self._report)
            if steps:
                variables = {"TMPDIR": str(folder.tmp), **environment, **job.secrets}
                set_up.run(self._shell, str(folder.work), variables)
            told.append(set_up.describe())
            self._server.shell('rm -f "$root/unready"', root=folder.root)
        job = replace(job, instructions="\n\n".join(filter(None, told)), environment=environment)
        if not is_new_conversation:
            return job
        return mcp_servers.without_failing(self._server, job, folder.tmp, self._report)

    def close(self) -> None:
        self._shell.close()
