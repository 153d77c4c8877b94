"""All that a turn does before it calls the model: checkout, set-up, skills and MCP servers.

It is a real session with nothing to spend, so each part starts exactly where a turn starts it.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from slack_listener.agent import events
from slack_listener.agent.checkout.repositories import repositories_of
from slack_listener.agent.events import Cause
from slack_listener.cli.checks import variants
from slack_listener.cli.checks.running import OWN_LIMIT, Task
from slack_listener.cli.checks.trials import Outcome, Trials
from slack_listener.cli.checks.variants import Variant
from slack_listener.findings import Finding, Level, fail, ok, warn
from slack_listener.settings import Settings
from slack_listener.threads.wording import count, duration

UNCALLED_MODEL = "openai/never-called"  # A wrong model must not hide what else is wrong.


def tasks(settings: Settings, trials: Trials) -> Iterator[Task]:
    servers = settings.server_urls if settings.backend == "server" else ()
    for variant in variants.distinct(settings, _aspect):
        each = variant.settings
        if not (each.repositories or each.mcp_servers or each.skills or _has_own_setup(each)):
            continue
        placed = [
            Variant(replace(each, server_urls=(url,)), f"{variant.prefix}on {url}: ")
            for url in servers
        ]
        for one in placed if len(placed) > 1 else [variant]:
            yield Task("turn", partial(_check, one, trials), OWN_LIMIT)


def _aspect(each: Settings) -> object:
    checkout = (repositories_of(each), each.setup)
    return (checkout, each.mcp_servers, each.skills, each.secrets, each.env, each.network)


def _has_own_setup(settings: Settings) -> bool:
    return settings.setup not in ("", "none")


def _check(variant: Variant, trials: Trials) -> Iterator[Finding]:
    if variant.absent_secrets:
        absent = ", ".join(variant.absent_secrets)
        text = f"The repositories, set-up and MCP servers were not tried without {absent}."
        return variant.labelled([warn("turn", text)])
    return variant.labelled(_try(variant.settings, trials))


def _try(settings: Settings, trials: Trials) -> Iterator[Finding]:
    outcome = _prepare(settings, trials)
    ending = outcome.ending
    if isinstance(ending, events.Failed) and ending.cause is Cause.REPOSITORY:
        yield from _failed_checkout(settings, ending.detail, trials)
        return
    has_finished = isinstance(ending, events.Paused)
    if has_finished:
        yield from (ok("repository", f"cloned {each}") for each in settings.repositories)
    yield from _setup(outcome)
    yield from _mcp_servers(settings, outcome)
    if not has_finished:
        yield _unfinished(outcome)
    elif settings.skills:
        yield ok("skills", f"loaded {count(len(settings.skills), 'skill')}")


def _prepare(settings: Settings, trials: Trials) -> Outcome:
    modelless = replace(settings, model=UNCALLED_MODEL, llm={})
    return trials.run(modelless, settings.timeout_minutes * 60, allowance=events.Usage())


def _failed_checkout(settings: Settings, detail: str, trials: Trials) -> Iterator[Finding]:
    """A checkout ends at its first failure, so several repositories are then tried one by one."""
    found: list[Finding] = []
    if len(settings.repositories) > 1:
        bare = replace(settings, setup="none", mcp_servers=None, skills=())
        for entry in settings.repositories:
            found += _try(replace(bare, repositories=(entry,)), trials)
    yield from found
    if all(each.level is not Level.FAIL for each in found):
        holder = "AGENT_SECRETS" if settings.backend == "server" else "the settings"
        yield fail(
            "repository",
            f"Cannot check out {', '.join(settings.repositories)}. Check AGENT_REPOSITORY. A "
            f"private one needs git credentials, or GITHUB_TOKEN in {holder}.\n{detail}",
        )
    if settings.mcp_servers or _has_own_setup(settings):
        yield warn("turn", "The set-up and MCP servers are tried once the checkout works.")


def _setup(outcome: Outcome) -> Iterator[Finding]:
    """The model is never called, so every command is the set-up's."""
    commands: dict[str, str] = {}
    last = ""
    for event in outcome.events:
        match event:
            case events.Started(call):
                last = commands[call.id] = "; ".join(call.arguments["command"].splitlines())
            case events.Completed(call_id, failed=False):
                yield ok("set-up", f"`{commands[call_id]}` ran to its end")
            case events.SetUpFailed(last_lines):
                fix = "Mend it, or give AGENT_SETUP another command or `none`."
                yield fail("set-up", f"`{last}` failed. {fix}\n{last_lines}")


def _mcp_servers(settings: Settings, outcome: Outcome) -> Iterator[Finding]:
    failed = {x.server: x.reason for x in outcome.events if isinstance(x, events.McpFailed)}
    for name, reason in failed.items():
        server = (settings.mcp_servers or {}).get(name, {})
        fix = "Check its entry in AGENT_MCP_SERVERS."
        if server.get("command") and settings.backend == "embedded":
            fix += " It sees only the system's files and AGENT_READ_PATHS, within AGENT_NETWORK."
        yield fail("MCP", f"{name} did not start. {fix}\n{reason}")
    if isinstance(outcome.ending, events.Paused):
        for name, server in (settings.mcp_servers or {}).items():
            if name not in failed:
                state = "listed its tools" if server.get("enabled", True) else "is switched off"
                yield ok("MCP", f"{name} {state}")


def _unfinished(outcome: Outcome) -> Finding:
    if outcome.ending is None:
        return fail(
            "turn",
            f"The checkout, set-up and MCP servers took over {duration(outcome.seconds)}, which is "
            "all that a turn has. Shorten them, or raise AGENT_TIMEOUT_MINUTES.",
        )
    detail = (
        outcome.ending.detail if isinstance(outcome.ending, events.Failed | events.Died) else ""
    )
    return fail("turn", f"A turn cannot start. Check AGENT_MCP_SERVERS and AGENT_SKILLS.\n{detail}")
