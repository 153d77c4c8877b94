"""One call of the tool. Each call asks the host what is there already, so any may be repeated."""

import hashlib
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from slack_listener import logs
from slack_listener.agent.checkout import changes
from slack_listener.agent.checkout.git import Git
from slack_listener.agent.checkout.repositories import CheckoutFailed, Repository, repositories_of
from slack_listener.agent.folders import ThreadFolder
from slack_listener.audit.entry import Kind
from slack_listener.errors import SetupError, Unavailable
from slack_listener.slack import permalink
from slack_listener.tools.pull_request import rules, text
from slack_listener.tools.pull_request.branch import Branch
from slack_listener.tools.pull_request.github import GitHub, PullRequest
from slack_listener.tools.pull_request.rules import NotProposed
from slack_listener.tools.tool import Arguments, Caller

BUNDLE_BYTES = 50_000_000

NO_COMMITS = "There is no commit beyond the base branch. Commit your changes first."
LEFT_OUT = "Some changes in the checkout are not committed, and are not part of it."


def propose(caller: Caller, arguments: Arguments) -> str:
    """What the agent is told."""
    done: list[str] = []
    try:
        Proposal(caller, arguments, done).carry_out()
    except (NotProposed, CheckoutFailed, SetupError, Unavailable, OSError) as error:
        logs.warning("pull_request_failed", thread=caller.thread, cause=error)
        done.append(f"{'But then it failed' if done else 'Not done'}. {error}")
    return caller.mask("\n".join(done))


class Proposal:
    def __init__(self, caller: Caller, arguments: Arguments, done: list[str]) -> None:
        """Each step that it completes is described in `done`."""
        self._caller = caller
        self._done = done
        self._repository = _chosen(repositories_of(caller.settings), arguments.get("repository"))
        self._title = text.title_from(caller.mask(str(arguments.get("title") or "")))
        self._body = text.body_from(caller.mask(str(arguments.get("body") or "")))

    def carry_out(self) -> None:
        caller, repository, settings = self._caller, self._repository, self._caller.settings
        with caller.backend.open_work(caller.thread, caller.conversation) as work:
            commits = changes.commits(work.shell, work.folder, repository, BUNDLE_BYTES)
        if not commits.bundle:
            raise NotProposed(NO_COMMITS)
        private = ThreadFolder(settings.state_dir, caller.thread).sending
        private.mkdir(parents=True, exist_ok=True)
        git = Git(settings, settings.secrets_for_agent)
        with TemporaryDirectory(dir=private) as scratch, git:
            caller.session_end.add_done_callback(lambda _: git.close())
            name = rules.branch_of(caller.thread, repository, repositories_of(settings))
            self._publish(Branch(git, repository, name, commits.bundle, Path(scratch)))
        if commits.is_dirty:
            self._done.append(LEFT_OUT)

    def _publish(self, branch: Branch) -> None:
        settings = self._caller.settings
        name = rules.name_on_github(self._repository.address, settings.github_url)
        if name and settings.github_token:
            github = GitHub(settings.github_api_url, settings.github_token, self._check_session)
            with closing(github):
                self._publish_on_github(branch, github, github.project(name).full_name)
            return
        link = self._push(branch)
        why = "GITHUB_TOKEN is not set" if name else "the repository is not on GitHub"
        self._done.append(f"No pull request was opened or changed, as {why}.")
        if link:
            self._done.append(f"The host gave this link for it: {link}")

    def _publish_on_github(self, branch: Branch, github: GitHub, name: str) -> None:
        pull = _pull_to_update(github.latest_pull(name, branch.name), branch)
        self._push(branch)
        if pull:  # Someone may have merged or closed it during the push.
            pull = _pull_to_update(github.latest_pull(name, branch.name), branch)
        if pull:
            body = text.description(self._credit(), self._body, pull.body or "")
            github.update_pull(name, pull.number, self._title, body)
            self._done.append(f"Updated the pull request: {pull.html_url}")
            verb = "updated"
        else:
            body = text.description(self._credit(), self._body)
            pull = github.open_pull(name, branch.name, branch.base.branch, self._title, body)
            self._done.append(f"Opened a pull request: {pull.html_url}")
            verb = "opened"
        logs.info("pull_request", thread=self._caller.thread, url=pull.html_url)
        version = (pull.html_url, branch.head, self._title, self._body)
        self._record(Kind.PULL_REQUEST, f"{verb} {pull.html_url}: {self._title}", version)

    def _push(self, branch: Branch) -> str:
        """Returns the link that the host printed, if any."""
        link = ""
        if branch.is_up_to_date:
            self._done.append(f"The branch {branch.name} already has your commits.")
            if branch.pushed != branch.head:
                merge = f"git fetch && git merge origin/{branch.name}"
                self._done.append(f"It has later ones too: `{merge}`.")
        else:
            link = branch.push(self._caller.mask.known)
            logs.info("pushed", thread=self._caller.thread, commit=branch.head)
            self._done.append(f"Pushed {branch.head[:10]} to the branch {branch.name}.")
        # An earlier call may have died between its push and its record.
        detail = f"pushed {branch.head} to {branch.name} of {self._repository.address}"
        self._record(Kind.PUSH, detail, (detail,))
        return link

    def _record(self, kind: Kind, detail: str, identity: tuple[str, ...]) -> None:
        """Entries with the same `identity` are read as one."""
        caller = self._caller
        once = hashlib.sha256("\0".join(identity).encode()).hexdigest()[:16]
        caller.ledger.audit.record(
            caller.requests[0].message.user, caller.thread, kind, detail, once=once
        )

    def _credit(self) -> str:
        caller, directory = self._caller, self._caller.slack.directory
        messages = [each.message for each in caller.requests]
        people = directory.names(each.user for each in messages)
        names = (people.get(each.user) or each.bot_name or each.author for each in messages)
        link = permalink.build(directory.me.url, caller.thread, caller.thread.ts)
        return text.credit(list(dict.fromkeys(map(caller.mask, names))), link)

    def _check_session(self) -> None:
        if self._caller.session_end.done():
            raise NotProposed("The turn has ended.")


def _chosen(repositories: tuple[Repository, ...], folder: object) -> Repository:
    if len(repositories) == 1:
        return repositories[0]
    for each in repositories:
        if each.folder == str(folder).rstrip("/").rpartition("/")[2]:
            return each
    folders = ", ".join(each.folder for each in repositories)
    raise NotProposed(f"`repository` must be one of: {folders}.")


def _pull_to_update(pull: PullRequest | None, branch: Branch) -> PullRequest | None:
    """Given the branch's latest. None means that a new one may be opened.

    Work goes on after a merge. But closing is a person's decision, and it stands.
    """
    if pull is None or pull.is_open:
        return pull
    if not pull.merged_at:
        raise NotProposed(
            f"Someone closed {pull.html_url} without merging it. To go on, a person must reopen "
            "it, or ask in a new thread."
        )
    if branch.includes(pull.head.sha, branch.head):
        raise NotProposed(f"{pull.html_url} is merged, and you have no commit since.")
    # After a squash, a new pull request would otherwise show the merged changes again.
    merge, base = pull.merge_commit_sha, branch.base
    if merge and branch.includes(base.commit, merge) and not branch.includes(branch.head, merge):
        raise NotProposed(
            f"{pull.html_url} is merged. Run `git fetch && git merge origin/{base.branch}`, and "
            "call this again to open a new pull request for your later commits."
        )
    return None
