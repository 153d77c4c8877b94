"""A thread's work, as data. The scripts run where the agent's own commands do, and only read."""

from typing import NamedTuple

from slack_listener.agent.checkout.repositories import CheckoutFailed, Repository
from slack_listener.agent.checkout.shell import Shell

READ_SECONDS = 120

_FIRST_LINE_BYTES = 100

# `base` is empty only in a repository that had no commit when it was cloned.
_ENTER = r"""
fail() { echo "$1" >&2; exit 1; }
git() { command git -c core.fsmonitor=false -c core.hooksPath=/dev/null "$@"; }
export GIT_OPTIONAL_LOCKS=0
cd "$work/$folder" 2>/dev/null && [ -e .git ] || fail "This thread has no checkout in $folder."
base=$(git rev-parse -q --verify "refs/remotes/origin/$branch" ||
    git rev-parse -q --verify refs/remotes/origin/HEAD)
if [ -z "$base" ]; then
    git config remote.origin.url >/dev/null && [ -z "$(git for-each-ref refs/remotes/origin)" ] ||
        fail "The checkout in $folder has lost origin/${branch:-HEAD}, which it started from."
fi
"""

_COMMITS = r"""
head=$(git rev-parse -q --verify HEAD)
status=$(git status --porcelain --untracked-files=normal) || exit
echo "$head ${status:+dirty}"
[ -n "$head" ] || exit 0
beyond=$(git rev-list -1 HEAD ${base:+"^$base"} --) || exit
[ -z "$beyond" ] || git bundle create -q - HEAD ${base:+"^$base"} --
"""

# Untracked files are entered in a copy of the index, so that the checkout is left as it is.
_DIFF = r"""
since=$(git merge-base "$base" HEAD 2>/dev/null || echo "$base")
scratch=$(mktemp -d) && trap 'rm -rf "$scratch"' EXIT && mkdir -p "$scratch/objects/info" || exit
realpath "$(git rev-parse --git-path objects)" >"$scratch/objects/info/alternates"
cp -p "$(git rev-parse --git-path index)" "$scratch/index" 2>/dev/null
export GIT_INDEX_FILE="$scratch/index" GIT_OBJECT_DIRECTORY="$scratch/objects"
git -c core.splitIndex=false add --intent-to-add --ignore-errors . || [ $? = 1 ] || exit
git diff --no-color --no-ext-diff --no-textconv --src-prefix=a/ --dst-prefix=b/ \
    "${since:-$(git hash-object -t tree /dev/null)}" --
"""


class Commits(NamedTuple):
    """All of it is the agent's word. Only what git accepts from the bundle can be trusted."""

    head: str
    is_dirty: bool  # Some change, or some untracked file, is not committed.
    bundle: bytes  # Its one ref is HEAD. It is empty if no commit is beyond the base branch.


class Diff(NamedTuple):
    text: bytes
    is_cut: bool


def commits(shell: Shell, work: str, repository: Repository, limit_bytes: int) -> Commits:
    """`work` is the working directory, as `shell` sees it."""
    variables = _variables(work, repository)
    output = shell.run(_ENTER + _COMMITS, variables, READ_SECONDS, limit_bytes + _FIRST_LINE_BYTES)
    first_line, _, bundle = output.stdout.partition(b"\n")
    if len(bundle) > limit_bytes:
        raise CheckoutFailed(f"The commits take more than {limit_bytes / 1e6:g} MB.")
    output.checked()
    head, _, dirty = first_line.decode(errors="replace").partition(" ")
    return Commits(head, bool(dirty), bundle)


def diff(shell: Shell, work: str, repository: Repository, limit_bytes: int) -> Diff:
    """All changes since the checkout left its base branch, committed or not."""
    output = shell.run(_ENTER + _DIFF, _variables(work, repository), READ_SECONDS, limit_bytes)
    if len(output.stdout) <= limit_bytes:
        return Diff(output.checked(), is_cut=False)
    # The cut falls between lines, as half a secret could not be masked.
    return Diff(output.stdout[: output.stdout.rfind(b"\n", 0, limit_bytes) + 1], is_cut=True)


def _variables(work: str, repository: Repository) -> dict[str, str]:
    return {"work": work, "folder": repository.folder, "branch": repository.branch}
