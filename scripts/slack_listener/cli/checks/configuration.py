"""Settings that are well formed, but misspelt, without effect, or at odds with each other."""

import difflib
import os
from collections.abc import Iterator

from slack_listener.cli.checks import variants
from slack_listener.cli.listener import Listener
from slack_listener.errors import SetupError
from slack_listener.findings import Finding, fail, ok, warn
from slack_listener.settings import DEFINITIONS, NEEDED_TO_ANSWER, Settings, env_file, load
from slack_listener.settings.sources import read_env_file

CHECK = "settings"
LIKENESS = 0.85  # A name without our prefix counts as misspelt only if it is this close to ours.

_KNOWN = [each.variable for each in DEFINITIONS.values()]
_READ_ELSEWHERE = ("SLACK_SIGNING_SECRET", "AGENT_SERVER_URL", "AGENT_SERVER_PORT")
_LOCATIONS = ("SLACK_LISTENER_ENV_FILE", "SLACK_LISTENER_VENV")
_BUDGETS = ("turn_budget_usd", "daily_budget_usd", "turn_budget_tokens", "daily_budget_tokens")


def check(listener: Listener, *, is_for_runner: bool) -> Iterator[Finding]:
    if not is_for_runner:  # There, the platform has the secrets and a model.
        try:
            load(listener.variables, required=NEEDED_TO_ANSWER)
        except SetupError as error:
            yield fail(CHECK, str(error))
    yield from _file(listener)
    yield from _without_effect(listener.settings)
    for variant in variants.distinct(listener.settings, lambda each: list(_conflicts(each))):
        yield from variant.labelled(_conflicts(variant.settings))


def _file(listener: Listener) -> Iterator[Finding]:
    file = env_file(listener.variables)
    saved = read_env_file(file) if file.exists() else {}
    if file.exists():
        yield ok(CHECK, f"from the environment and {file}")
        if file.stat().st_mode & 0o044:
            yield warn(CHECK, f"Other users can read it. Run: chmod 600 {file}")
    else:
        yield ok(CHECK, f"from the environment alone, as there is no {file}")
    settings = listener.settings
    used = {*_KNOWN, *_READ_ELSEWHERE, *_LOCATIONS, *settings.all_secret_names, *settings.llm}
    for name in sorted({*saved, *os.environ} - used):
        # The environment also holds other programs' variables, so there only a near miss counts.
        is_ours = name in saved and name.startswith(("SLACK_", "AGENT_"))
        closest = difflib.get_close_matches(name, _KNOWN, n=1, cutoff=0 if is_ours else LIKENESS)
        if closest:
            yield warn(CHECK, f"{name} has no effect. Did you mean {closest[0]}?")


def _without_effect(settings: Settings) -> Iterator[Finding]:
    everywhere = settings.variants
    reads_history = any(each.history_tool for each in everywhere)
    is_listed = settings.scope in ("single", "list")
    is_embedded = settings.backend == "embedded"
    # Each row has some settings, whether they are heeded, and what that takes.
    rows = (
        (("channel_id", "channel_ids"), is_listed, "SLACK_CHANNEL_SCOPE is `list`, or unset"),
        (("server_urls",), not is_embedded, "AGENT_BACKEND is `server`"),
        (("read_paths",), is_embedded, "AGENT_BACKEND is `embedded`"),
        (("history_channels",), reads_history, "SLACK_HISTORY_TOOL is on"),
        (("branch",), any(each.repositories for each in everywhere), "AGENT_REPOSITORY is set"),
        (
            ("history_cross_channel_users", "history_allowed_channels"),
            reads_history and settings.direct_messages,
            "SLACK_HISTORY_TOOL and SLACK_DIRECT_MESSAGES are on",
        ),
    )
    for names, is_heeded, condition in rows:
        for name in names:
            if not is_heeded and any(getattr(each, name) for each in everywhere):
                yield warn(CHECK, f"{DEFINITIONS[name].variable} has no effect unless {condition}.")


def _conflicts(settings: Settings) -> Iterator[Finding]:
    for name in _BUDGETS:
        if not getattr(settings, name):
            variable = DEFINITIONS[name].variable
            yield fail(CHECK, f"{variable} is 0, which allows no turn. Give it a real cap.")
    if settings.trigger == "bots" and not settings.allowed_bots:
        yield warn(CHECK, "SLACK_TRIGGER is `bots`, but no bot may ask. Set SLACK_ALLOWED_BOTS.")
    if not (settings.allowed_users or settings.allowed_bots):
        yield warn(CHECK, "Nobody may ask. Name someone, or `members`, in SLACK_ALLOWED_USERS.")
    if settings.reply_mode == "none" and settings.approval == "always":
        yield warn(
            CHECK,
            "Every action will be declined: AGENT_APPROVAL is `always`, but with SLACK_REPLY_MODE "
            "`none` nobody can be asked. Change one of them.",
        )
