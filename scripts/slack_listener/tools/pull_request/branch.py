"""A thread's commits on their way to its branch.

They are unpacked in a bare repository that the agent has never touched, and that borrows the
mirror's objects. The push names one ref and is never forced, so the host itself refuses to drop
anyone's commits.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from slack_listener.agent.checkout.git import Git
from slack_listener.agent.checkout.repositories import CheckoutFailed, Repository
from slack_listener.agent.checkout.shell import Output
from slack_listener.errors import Unavailable
from slack_listener.tools.pull_request import rules
from slack_listener.tools.pull_request.rules import NotProposed

UNPACKED_BYTES = 200_000_000
PUSH_TRIES = 3

HOLDS_SECRET = (
    "A secret is in the commits that are not pushed yet: in a file, a path, a message or an "
    "author. A later commit that removes it is not enough. Make those commits anew without it."
)


class Branch:
    """Git's failures raise CheckoutFailed."""

    def __init__(
        self, git: Git, repository: Repository, name: str, bundle: bytes, scratch: Path
    ) -> None:
        """`scratch` is an empty folder that is out of the agent's reach."""
        self.name = name
        self._git = git
        self._repository = repository
        self._scratch = scratch
        self._read_host()
        if not self.base.commit:
            raise NotProposed("The repository has no commit yet, so there is no branch to change.")
        self.head = self._unpack(bundle, git.mirror(repository))

    def includes(self, commit: str, other: str) -> bool:
        """Whether `other` is that commit or one of its ancestors."""
        return self._run("merge-base", "--is-ancestor", "--", other, commit).exit_code == 0

    @property
    def is_up_to_date(self) -> bool:
        return bool(self.pushed) and self.includes(self.pushed, self.head)

    def push(self, secrets: Iterable[str]) -> str:
        """Returns the link that the host printed, if any."""
        self._refuse_secrets(secrets)
        retrying = Retrying(
            retry=retry_if_exception_type(Unavailable),
            stop=stop_after_attempt(PUSH_TRIES),
            wait=wait_exponential(0.25),
            reraise=True,
        )
        return retrying(self._push_once)

    def _read_host(self) -> None:
        """It goes through the mirror, which is also what the agent's `git fetch` reads."""
        self.base = self._git.update(self._repository)
        mirror, ref = self._git.mirror(self._repository), f"refs/heads/{self.name}"
        tip = self._git.run("rev-parse", "-q", "--verify", ref, directory=mirror)
        self.pushed = tip.stdout.decode().strip()  # It is "" if the host has no such branch.

    def _unpack(self, bundle: bytes, mirror: Path) -> str:
        self._run("init", "-q", "--bare", "--template=").checked()
        (self._scratch / "objects/info/alternates").write_text(f"{mirror.resolve()}/objects\n")
        # `git fetch` would also take a file that points to another repository on this machine.
        listed = self._run("bundle", "unbundle", self._file("bundle", bundle)).checked()
        claimed = listed.decode(errors="replace").partition(" ")[0]
        return (
            self._run("rev-parse", "--verify", f"{claimed}^{{commit}}").checked().decode().strip()
        )

    def _push_once(self) -> str:
        output = self._run(
            "push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no",
            "--", self._repository.address, f"{self.head}:refs/heads/{self.name}",
        )  # fmt: skip
        verdict = output.stdout.decode(errors="replace")
        with suppress(CheckoutFailed):
            self._read_host()
        # A push whose response was lost can seem to have failed, or even to have been refused.
        if output.exit_code == 0 or self.is_up_to_date:
            return rules.printed_link(output.stderr)
        if "[rejected]" in verdict:
            raise NotProposed(
                f"The branch {self.name} has commits that your HEAD lacks, and they are never "
                f"overwritten. Run `git fetch && git merge origin/{self.name}`, check the "
                "result, and call this again."
            )
        if "[remote rejected]" in verdict:
            raise NotProposed(f"The host refused the push.\n{verdict}{output.stderr}")
        raise Unavailable(f"The push failed: {output.stderr}")

    def _refuse_secrets(self, secrets: Iterable[str]) -> None:
        """Every object that the host lacks is searched whole, so history hides nothing."""
        unpushed = (self.head, "--not", "--alternate-refs")
        # A tree holds only one part of a path, and a secret may have slashes in it.
        paths = self._run("log", "-m", "-z", "--name-only", "--no-renames", "--format=", *unpushed)
        texts = (self._contents(unpushed), paths.checked())
        for secret in (each.encode() for each in secrets):
            if any(secret in text for text in texts) and not self._base_has(secret):
                raise NotProposed(HOLDS_SECRET)

    def _contents(self, revisions: Sequence[str]) -> bytes:
        ids = self._run("rev-list", "--objects", "--no-object-names", *revisions).checked()
        read = partial(
            self._git.run, "cat-file", directory=self._scratch, stdin=self._file("ids", ids)
        )
        size = sum(map(int, read("--batch-check=%(objectsize)").checked().split()))
        if size > UNPACKED_BYTES:
            raise NotProposed(f"The new commits hold more than {UNPACKED_BYTES // 10**6} MB.")
        # Each object comes with a line that is shorter than twice its id.
        return read("--batch", limit_bytes=size + 2 * len(ids)).checked()

    def _base_has(self, secret: bytes) -> bool:
        """A password such as "postgres" may be all over the repository, and then nothing leaks."""
        if b"\n" in secret:  # Git would look for each of its lines.
            return False
        pattern = self._file("pattern", secret)
        return self._run("grep", "-q", "-F", "-f", pattern, self.base.commit).exit_code == 0

    def _file(self, name: str, content: bytes) -> Path:
        path = self._scratch / name
        path.write_bytes(content)
        return path

    def _run(self, *arguments: str | Path) -> Output:
        return self._git.run(*arguments, directory=self._scratch)
