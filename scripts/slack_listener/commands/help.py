"""`!help`, which describes the channel's own set-up."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import PurePosixPath

from slack_listener.agent.checkout.repositories import repositories_of
from slack_listener.approvals import risk
from slack_listener.commands.command import Command, Report, Resources
from slack_listener.settings import Settings
from slack_listener.slack import markup
from slack_listener.slack.message import Identity, is_direct
from slack_listener.tools.history import access as history

OPENING = "**Asking here**"
_APPROVALS = {
    "risky": "I ask before a risky action",
    "always": "I ask before every action",
    "never": "I act without asking",
}


def help_for(commands: Sequence[Command]) -> Command:
    return Command("help", report=partial(_report, commands))


def _report(commands: Sequence[Command], resources: Resources) -> Report:
    settings, direct = resources.settings, is_direct(resources.thread.key.channel)
    level = risk.level_for(settings.approval, resources.backend.isolation())
    sections = {
        OPENING: _asking(settings, direct=direct),
        "**What I work with**": _equipment(settings, resources.slack.directory.me, level),
        "**Commands**": (each.help for each in commands if each.help),
    }
    lists = ("\n".join([title, *(f"- {x}" for x in lines)]) for title, lines in sections.items())
    return Report("\n\n".join(lists))


def _asking(settings: Settings, *, direct: bool) -> Iterator[str]:
    if direct or settings.trigger == "all":
        yield "Every new message is a request, and I answer in its thread."
    else:
        phrases = f", or write {_listed(settings.phrases, 'or')}" if settings.phrases else ""
        yield f"Mention me{phrases}, and I answer in a thread."
    if settings.trigger_reactions:
        emoji = " or ".join(f":{each}:" for each in settings.trigger_reactions)
        yield f"React with {emoji} to ask me about any message."
    if settings.trigger != "mention" and settings.allowed_bots and not direct:
        yield "I look into each alert from an allowed bot. Its repeats are sent to the same thread."
    if settings.require_trigger and not direct:
        yield "I read a reply in a thread only if it calls me, until you say `!unmute`."
    else:
        yield "Reply in the thread and I carry on, also while I am working."
        if not direct:
            yield "Open a reply with someone's name and I leave it to them."
    if "members" in settings.allowed_users:
        yield "Any full member of the workspace may ask."
    else:
        yield "Only listed people may ask."


def _equipment(settings: Settings, me: Identity, approval_level: str) -> Iterator[str]:
    """Names alone are given, as an address or a server's definition may hold a secret."""
    if settings.model:
        yield f"The model is {markup.code(settings.model)}."
    paths = (PurePosixPath(each.address) for each in repositories_of(settings))
    names = [each.name.removesuffix(".git") for each in paths]
    yield f"Each thread gets a copy of {_listed(names)}." if names else "I have no repository."
    if settings.mcp_servers:
        yield f"I can use the tools of {_listed(list(settings.mcp_servers))}."
    if history.is_on(settings) and history.may_offer_tool(me) and settings.backend != "server":
        others = ", and that of some public channels" if settings.history_channels else ""
        yield f"I can read this channel's history{others}."
    if settings.instructions:
        yield "I have standing instructions."
    approval = _APPROVALS[approval_level]
    if settings.always_ask and approval_level != "always":
        approval += f", and I always ask before {_listed(settings.always_ask)}"
    if approval_level != "never" or settings.always_ask:
        approval += ". An approver decides" if settings.approvers else ". Whoever asked decides"
    yield f"{approval}."
    yield (
        f"A turn may take {settings.timeout_minutes:g} min and cost ${settings.turn_budget_usd:g}, "
        f"and a day here may cost ${settings.daily_budget_usd:g}."
    )


def _listed(names: Sequence[str], last_word: str = "and") -> str:
    *others, last = map(markup.code, names)
    return f"{', '.join(others)} {last_word} {last}" if others else last
