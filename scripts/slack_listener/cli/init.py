"""Set up a listener: the Slack app, its token, channels, model, repository and cron line.

At a terminal it asks for what the options, the environment and the settings file leave open.
Tokens are never options, which other users could read: type them in, or export SLACK_BOT_TOKEN,
LLM_API_KEY and GITHUB_TOKEN. Running it again keeps what you do not change.
"""

import argparse
import os
import re
import shutil
import sys
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from dotenv import set_key

from slack_listener.cli import cron, manifest
from slack_listener.cli.checks import slack_app
from slack_listener.cli.listener import Listener
from slack_listener.cli.questions import Questions
from slack_listener.cli.terminal import complain, say
from slack_listener.errors import SetupError, Unavailable
from slack_listener.findings import Level, as_lines
from slack_listener.settings import DEFINITIONS, NEEDED_TO_ANSWER, env_file, load, values
from slack_listener.settings.sources import read_env_file
from slack_listener.slack.scopes import Wanted
from slack_listener.tools.pull_request.github import GitHub
from slack_listener.tools.pull_request.rules import name_on_github

CHANNELS_SHOWN = 30
SOCKET_QUESTION = "Use Socket Mode? It takes a second token, and makes every channel instant."
PRIVATE_QUESTION = "Will it work in private channels?"
REPOSITORY_QUESTION = (
    "Which repository should it work in? owner/name, an address, or Enter for none:"
)
GITHUB_QUESTION = "A GitHub token that may write its contents and pull requests (Enter for none):"

_TOKENS = {
    "bot_token": "Its Bot User OAuth Token (xoxb-…), under OAuth & Permissions:",
    "user_token": "Its User OAuth Token (xoxp-…), on the same page:",
    "app_token": "An app-level token with connections:write (xapp-…), under Basic Information:",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--channels", metavar="LIST", help="such as '#ops,#dev'; default: those that it joins")
    add("--phrases", metavar="LIST", help="trigger phrases, besides a mention of the bot")
    add("--model", help="such as anthropic/claude-sonnet-5-5")
    add("--repository", metavar="ADDRESS", help="to work in; on GitHub, owner/name is enough")
    add("--direct-messages", action="store_true", help="answer direct messages")
    add("--reactions", action="store_true", help="mark requests as seen and done")
    manifest.add_app_arguments(parser)
    add("--cron", action=argparse.BooleanOptionalAction, help="add the crontab line, or do not")
    add("--no-input", action="store_true", help="ask nothing, even at a terminal")


def run(args: argparse.Namespace) -> int:
    questions = Questions(interactive=sys.stdin.isatty() and not args.no_input)
    setup = _Setup(args, questions)
    setup.create_app()
    setup.choose_channels()
    setup.choose_model()
    setup.choose_repository()
    setup.save()
    findings = list(slack_app.check_access(setup.listener()))
    say("", *as_lines(findings), "")
    _schedule(args.cron, questions)
    say("", "`doctor` checks the rest. Then mention the bot in one of its channels.")
    return 1 if any(each.level is Level.FAIL for each in findings) else 0


def _schedule(wants_cron: bool | None, questions: Questions) -> None:
    if not (wants_cron or shutil.which("crontab")):
        say("There is no cron here, so start it with `listen`, under systemd or in a container.")
        return
    if wants_cron is None and questions.interactive:
        wants_cron = questions.confirm("Add it to your crontab?", default=True)
    if wants_cron:
        cron.install()
    else:
        say("`cron install` adds this line to your crontab:", cron.line())


class _Setup:
    def __init__(self, args: argparse.Namespace, questions: Questions) -> None:
        self._args = args
        self._questions = questions
        self._file = env_file(os.environ)
        self._saved = read_env_file(self._file) if self._file.exists() else {}
        given = {
            "SLACK_CHANNEL_IDS": args.channels,
            "SLACK_TRIGGER_PHRASES": args.phrases,
            "LLM_MODEL": args.model,
            "SLACK_DIRECT_MESSAGES": args.direct_messages and "true",
            "SLACK_REPLY_MODE": args.reactions and "thread+reaction",
        }
        # Cron will not see this shell's variables, so they are saved with the answers.
        self._new = cron.in_shell() | {name: value for name, value in given.items() if value}
        if args.channels:  # They replace whichever channels were chosen before.
            self._new |= {"SLACK_CHANNEL_ID": "", "SLACK_CHANNEL_SCOPE": ""}
        if args.socket_mode is False:
            self._new["SLACK_APP_TOKEN"] = ""
        if args.repository:
            self._new["AGENT_REPOSITORY"] = self._address(args.repository)
        self._is_new = "SLACK_BOT_TOKEN" not in self._variables

    def listener(self, **changes: str) -> Listener:
        return Listener(found=self._variables | changes)

    def create_app(self) -> None:
        args, confirm = self._args, self._questions.confirm
        if self._is_new:
            if args.socket_mode is None:
                args.socket_mode = self._questions.interactive and confirm(
                    SOCKET_QUESTION, default=True
                )
            args.private = args.private or confirm(PRIVATE_QUESTION)
            if not args.direct_messages and confirm("Should it answer direct messages?"):
                self._new["SLACK_DIRECT_MESSAGES"] = "true"
        settings = self.listener().settings
        wanted = Wanted(settings, args.private, bool(args.socket_mode))
        if self._is_new:
            link = manifest.create_link(manifest.app(args.name, wanted))
            say("Open this link, create the app, and install it in your workspace:", "", link, "")
        needed = {
            "bot_token": True,
            "user_token": settings.searches,
            "app_token": wanted.opens_socket,
        }
        for name, is_needed in needed.items():
            if is_needed:
                self._obtain_token(name)

    def choose_channels(self) -> None:
        wants_private = self._args.private
        if not (self.listener().settings.channels or "SLACK_CHANNEL_SCOPE" in self._variables):
            if self._questions.interactive:
                is_in_private = self._show_channels()
                # For a new app, this was asked before its scopes were chosen.
                if is_in_private and not (wants_private or self._is_new):
                    wants_private = self._questions.confirm(PRIVATE_QUESTION, default=True)
            kind = "channel" if wants_private else "public channel"
            self._ask(
                "SLACK_CHANNEL_IDS", f"Which should it read? Enter for every {kind} that it joins:"
            )
        if wants_private and self.listener().settings.scope == "all-public":
            self._new["SLACK_CHANNEL_SCOPE"] = "all-joined"

    def choose_model(self) -> None:
        if "LLM_MODEL" not in self._variables:
            self._ask("LLM_MODEL", "Which model, such as anthropic/claude-sonnet-5-5?")
        if "LLM_API_KEY" not in self._variables:
            self._ask("LLM_API_KEY", "Its API key (Enter if it needs none):", secret=True)

    def choose_repository(self) -> None:
        if not any(each.repositories for each in self.listener().settings.variants):
            answer = self._questions.ask(
                REPOSITORY_QUESTION,
                lambda typed: self.listener(AGENT_REPOSITORY=self._address(typed)),
            )
            if answer:
                self._new["AGENT_REPOSITORY"] = self._address(answer)
        settings = self.listener().settings
        addresses = (each.partition("#")[0] for each in settings.repositories)
        names = [name_on_github(each, settings.github_url) for each in addresses]
        if any(names) and "GITHUB_TOKEN" not in self._variables:
            check = partial(self._try_github_token, list(filter(None, names)))
            token = self._questions.ask(GITHUB_QUESTION, check, secret=True)
            if token:
                self._new["GITHUB_TOKEN"] = values.text(token)

    def save(self) -> None:
        secret_names = self.listener().settings.all_secret_names
        self._new |= {name: os.environ[name] for name in secret_names if name in os.environ}
        changed = {name: new for name, new in self._new.items() if new != self._saved.get(name, "")}
        _write(self._file, changed)
        names = ", ".join(changed) or "nothing new"
        say(f"Saved {names} in {self._file}, which only you can read.")
        # This check comes last, so that a missing model does not cost the token that was typed.
        load(self._variables, required=NEEDED_TO_ANSWER)

    @property
    def _variables(self) -> dict[str, str]:
        merged = {**os.environ, **self._saved, **self._new}
        return {name: value for name, value in merged.items() if value.strip()}

    def _show_channels(self) -> bool:
        """Have the bot invited, and list its channels. Returns whether any is private."""
        listener = self.listener()
        bot = listener.slack.directory.me.name
        self._questions.ask(f"In Slack, `/invite @{bot}` to its channels. Then press Enter.", str)
        joined = slack_app.joined(listener).values()
        names = sorted(f"#{each.name}" for each in joined)
        more = " …" if len(names) > CHANNELS_SHOWN else ""
        say(f"It is in: {' '.join(names[:CHANNELS_SHOWN]) or 'no channel yet'}{more}")
        return any(each.is_private for each in joined)

    def _address(self, typed: str) -> str:
        is_short = re.fullmatch(r"\w[\w-]*/[\w.-]+(#\S+)?", typed)
        return f"{self.listener().settings.github_url}/{typed}" if is_short else typed

    def _try_github_token(self, names: list[str], token: str) -> None:
        settings = self.listener(GITHUB_TOKEN=token).settings
        api = GitHub(settings.github_api_url, settings.github_token, before_call=lambda: None)
        # An outage says nothing about the token, and `doctor` tries it again.
        with closing(api), suppress(Unavailable):
            for name in names:
                api.project(name)

    def _ask(self, variable: str, question: str, *, secret: bool = False) -> None:
        def check(answer: str) -> None:
            self.listener(**{variable: answer})

        answer = self._questions.ask(question, check, secret=secret)
        if answer:
            self._new[variable] = answer

    def _obtain_token(self, name: str) -> None:
        variable = DEFINITIONS[name].variable
        check = partial(self._try_token, name)
        if variable in self._variables:
            try:
                check(self._variables[variable])
                return
            except SetupError as error:
                if not self._questions.interactive:
                    raise
                complain(str(error))
        token = self._questions.ask(_TOKENS[name], check, secret=True)
        if not token:
            raise SetupError(f"Nothing was saved. Export {variable} and run `init` again.")
        self._new[variable] = values.text(token)

    def _try_token(self, name: str, token: str) -> None:
        slack_app.try_token(self.listener(**{DEFINITIONS[name].variable: token}), name)


def _write(file: Path, changed: dict[str, str]) -> None:
    """Change these settings, and keep the file's other lines and comments."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    file.touch(mode=0o600)
    file.chmod(0o600)
    for name, value in changed.items():
        set_key(file.resolve(), name, value)
