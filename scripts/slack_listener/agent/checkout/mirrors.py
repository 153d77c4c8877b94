"""One bare mirror of each repository. Threads are cloned from it, and can read but not write it."""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from slack_listener import logs
from slack_listener.agent.checkout.repositories import CheckoutFailed, Repository
from slack_listener.agent.checkout.shell import GIT_SECONDS, OUTPUT_BYTES, Output, Shell
from slack_listener.agent.folders import SandboxFolder

REFRESH_SECONDS = 20  # A thread that has its clone waits at most this long for new commits.

_CACHES = "repositories"

# The lock is on the folder above the mirror, as a sandbox could lock anything that it can read.
# Git does not inherit it, or a daemon of git's would keep it.
_UPDATE = r"""
mkdir -p "$cache" && touch "$cache" && exec 9<"$cache" && flock 9 && cd "$cache" || exit
fetch() {
    git init -q --bare "$mirror" && git -C "$mirror" -c gc.autoDetach=false \
        fetch -q --prune --update-shallow -- "$address" \
        '+refs/heads/*:refs/heads/*' '+refs/tags/*:refs/tags/*' 9<&-
}
find . -name '*.lock' -type f -delete -o -name 'tmp_*' -type f -delete
git ls-remote --symref -- "$address" HEAD >default 2>/dev/null 9<&- &
if ! fetch; then
    # If the host answers, the mirror may be damaged, and then it is made anew.
    wait $! && ! git -C "$mirror" fsck --connectivity-only >/dev/null 2>&1 || exit 1
    rm -rf "$mirror" && fetch || exit
fi
wait
default=$(sed -n 's|^ref: refs/heads/\(.*\)\tHEAD$|\1|p' default)
cd "$mirror" || exit
[ -z "$default" ] || git symbolic-ref HEAD "refs/heads/$default" || exit
branch=${branch:-$(git branch --show-current)}
commit=$(git rev-parse -q --verify "refs/heads/$branch")
if [ -z "$commit" ] && [ -n "$(git for-each-ref --count=1 refs/heads)" ]; then
    echo "$address has no branch $branch. Set AGENT_BRANCH to one that it has." >&2
    exit 1
fi
printf '%s %s' "$branch" "$commit"
"""

# A clone that exists is the agent's, and git would run whatever it planted there. A new one gets
# its own copy of every object. Its files come last, as Git LFS fetches them from `origin`.
_CLONE = r"""
cd "$root" && exec 8>>cloning.lock && flock 8 || exit
if [ -e "$target" ] || [ -L "$target" ]; then exit 0; fi
rm -rf cloning && flock -s -o "$cache" git clone -q --no-hardlinks --no-checkout --origin origin \
    ${commit:+--branch "$branch"} -- "$mirror" cloning 8>&- || exit
git -C cloning config remote.origin.url "$fetch_address" &&
    git -C cloning config remote.origin.pushurl "$address" &&
    git -C cloning symbolic-ref HEAD "refs/heads/$branch" &&
    git -C cloning symbolic-ref refs/remotes/origin/HEAD "refs/remotes/origin/$branch" || exit
[ -z "$commit" ] || git -C cloning reset -q --hard "$commit" 8>&- || exit
mv -T cloning "$target"
"""

# Each use touches its cache. One that is being updated is locked, and is passed over.
PRUNE = r"""
[ -d "$caches" ] || exit 0
find "$caches" -mindepth 1 -maxdepth 1 -mmin +"$minutes" -exec flock -n {} rm -rf {} \;
"""


class Head(NamedTuple):
    branch: str
    commit: str  # It is empty in a repository that has no commit yet.


type Heads = Mapping[Repository, Head]


class Mirrors:
    def __init__(self, shell: Shell, base: Path, variables: Mapping[str, str]) -> None:
        """`shell` is outside any sandbox, and `variables` hold git's credentials."""
        self._shell = shell
        self._base = base
        self._variables = variables

    def mirror(self, repository: Repository) -> Path:
        return path_of(self._base, repository)

    def update(self, repository: Repository, seconds: float = GIT_SECONDS) -> Head:
        """Make or fetch the mirror, and return the head of the branch that threads start from."""
        printed = self._run(_UPDATE, repository, {"branch": repository.branch}, seconds)
        return Head(*printed.decode(errors="replace").split(" "))

    def provide(
        self, wanted: Iterable[Repository], cloned: Collection[Repository], folder: SandboxFolder
    ) -> Heads:
        """Update the mirrors, and make the clones that are missing.

        A thread can work on in a clone whose host is down. That repository is then left out.
        """
        heads = {}
        for repository in wanted:
            if repository not in cloned:
                heads[repository] = self.update(repository)
                self.clone(repository, heads[repository], folder)
                continue
            try:
                heads[repository] = self.update(repository, REFRESH_SECONDS)
            except CheckoutFailed as error:
                logs.warning("mirror_not_updated", repository=repository.address, cause=error)
        return heads

    def clone(self, repository: Repository, head: Head, folder: SandboxFolder) -> None:
        """Nothing is done if anything is in the clone's place."""
        places = {"root": str(folder.root), "target": str(folder.work / repository.folder)}
        address = {"fetch_address": fetch_address(repository)}
        self._run(_CLONE, repository, {**places, **address, **head._asdict()})

    def read(self, script: str, repository: Repository, head: Head) -> bytes:
        """What a script prints in the mirror, given the head as `commit`."""
        if not head.commit:
            return b""
        return self._run(f'cd "$mirror" || exit\n{script}', repository, head._asdict())

    def _run(
        self,
        script: str,
        repository: Repository,
        variables: Mapping[str, str],
        seconds: float = GIT_SECONDS,
    ) -> bytes:
        mirror = self.mirror(repository)
        own = {"address": repository.address, "mirror": str(mirror), "cache": str(mirror.parent)}
        return self._script(script, {**own, **variables}, seconds).checked()

    def _script(
        self,
        script: str,
        variables: Mapping[str, str],
        seconds: float,
        limit_bytes: int = OUTPUT_BYTES,
    ) -> Output:
        return self._shell.run(script, {**self._variables, **variables}, seconds, limit_bytes)


def path_of(base: Path, repository: Repository) -> Path:
    name = hashlib.sha256(repository.address.encode()).hexdigest()[:20]
    return base / _CACHES / name / "git"


def default_branch(base: Path, repository: Repository) -> str:
    """As of the last update of a mirror on this machine. Empty if there is none."""
    try:
        head = (path_of(base, repository) / "HEAD").read_text(errors="replace")
    except FileNotFoundError:
        return ""
    return head.strip().removeprefix("ref: refs/heads/")


def fetch_address(repository: Repository) -> str:
    """Git rewrites addresses by their start. The slash keeps `app` from matching `app-tools`."""
    return repository.address.rstrip("/") + "/"


def prune_variables(base: Path, unused_seconds: float) -> dict[str, str]:
    """The variables that `PRUNE` needs."""
    return {"caches": str(base / _CACHES), "minutes": str(int(unused_seconds // 60))}
