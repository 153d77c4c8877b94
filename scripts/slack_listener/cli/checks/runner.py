"""A listener that runs on the automation runner, whose platform holds its secrets."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from slack_listener.cli.listener import Listener
from slack_listener.errors import SetupError, Unavailable
from slack_listener.findings import Finding, Level, fail, ok, warn
from slack_listener.runner.deployment import Deployment
from slack_listener.runner.shipped_settings import needed_secrets, settings_files
from slack_listener.settings import Settings, is_secret

CHECK = "runner"
MODEL_KEY = "LLM_API_KEY"
DEFAULT_NAME = "slack-listener"


def is_meant(listener: Listener) -> bool:
    """Without `--deployed`, settings that name a runner are for it, unless ticks run here."""
    found = listener.variables
    if listener.deployed:
        return True
    if "AUTOMATION_API_URL" not in found or "AUTOMATION_KV_TOKEN" in found:
        return False
    with suppress(SetupError, Unavailable, OSError):  # The check of the store names the cause.
        return not listener.scan.ticked_at
    return False


def check(listener: Listener) -> Iterator[Finding]:
    """Only the names of the platform's secrets are read."""
    found, settings = listener.variables, listener.settings
    settings_files(found, settings)  # It refuses settings that cannot be shipped.
    deployment = Deployment(found, listener.deployed or DEFAULT_NAME)
    name = deployment.name
    if deployment.listener is None:
        others = "".join(f", or run `doctor --deployed {x}`" for x in deployment.other_listeners)
        yield warn(CHECK, f"{name} is not deployed yet. Run `deploy`{others}.")
    elif deployment.listener.state != "ACTIVE":
        yield fail(CHECK, f"{name} is switched off at {deployment.url}. Run `deploy`.")
    else:
        more = "" if listener.deployed else "; `doctor --deployed` also checks its ticks"
        yield ok(CHECK, f"{name} is active at {deployment.url}{more}")
    yield from _secrets(deployment, needed_secrets(found, settings), settings)


def _secrets(deployment: Deployment, needed: list[str], settings: Settings) -> Iterator[Finding]:
    try:
        absent = deployment.missing_secrets([*needed, MODEL_KEY])
    except (SetupError, Unavailable) as error:  # A platform may be in reach only of its runs.
        yield warn(CHECK, f"The platform's secrets were not checked. {error}")
        return
    missing = ", ".join(name for name in needed if name in absent)
    if missing:
        yield fail(CHECK, f"The platform lacks {missing}. Add them under Settings, Secrets.")
    else:
        yield ok(CHECK, f"the platform has {', '.join(needed)}")
    if settings.model and MODEL_KEY in absent and not has_model_key(settings):
        fix = "Add it under Settings, Secrets, unless the model signs in another way."
        yield warn(CHECK, f"LLM_MODEL is set, but the platform has no {MODEL_KEY}. {fix}")


def has_model_key(settings: Settings) -> bool:
    """Whether it is on this machine, and not only on the platform."""
    return any(map(is_secret, settings.llm))


def tried_here(findings: Iterable[Finding]) -> Iterator[Finding]:
    """The runner has its own programs, network and secrets, so a failure here proves nothing."""
    for each in findings:
        if each.level is Level.OK:
            yield each
        else:
            yield warn(
                each.check, f"On this machine, which may differ from the runner: {each.text}"
            )
