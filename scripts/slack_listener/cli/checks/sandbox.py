"""Which confinement is in force, and how to get a better one."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from slack_listener.agent.interface import Isolation
from slack_listener.agent.sandbox import bubblewrap
from slack_listener.agent.sandbox.probe import probe
from slack_listener.cli.listener import Listener
from slack_listener.findings import Finding, ok, warn

CHECK = "confinement"

_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_CONTAINER_MARKS = (Path("/.dockerenv"), Path("/run/.containerenv"))
_INSTALL_COMMANDS = {
    "apt-get": "apt-get install bubblewrap",
    "dnf": "dnf install bubblewrap",
    "zypper": "zypper install bubblewrap",
    "pacman": "pacman -S bubblewrap",
    "apk": "apk add bubblewrap",
}
_APPARMOR_STEP = (
    "AppArmor restricts user namespaces here. Run: sudo apt-get install apparmor-profiles"
    " && sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/"
    " && sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"
)
_DESCRIPTIONS = {
    Isolation.SANDBOX: "bubblewrap gives each thread its own files, processes and network",
    Isolation.LANDLOCK: "Landlock confines only files, so approval defaults to always",
    Isolation.MISSING: "none is available, so every action waits for approval",
    Isolation.DECLARED: "off, so commands can reach all that this user can, tokens too",
}


def describe(listener: Listener) -> str:
    """One line, for `status`."""
    settings = listener.settings
    if settings.backend != "embedded":
        if settings.confinement and not settings.server_urls:
            return "none on the runner's own agent-server, so every action waits for approval"
        return "left to the agent-server, which runs the commands"
    if listener.deployed and settings.confinement:
        return "not checked, as it depends on the runner's machine"
    return _DESCRIPTIONS[probe(settings).isolation]


def confinement(listener: Listener) -> Iterator[Finding]:
    settings, description = listener.settings, describe(listener)
    sentence = f"{description[0].upper()}{description[1:]}."
    if settings.backend != "embedded":
        is_held = settings.confinement and not settings.server_urls
        yield warn(CHECK, sentence) if is_held else ok(CHECK, description)
    elif listener.deployed and settings.confinement:
        yield warn(CHECK, sentence)
        return
    elif probe(settings).isolation is Isolation.SANDBOX:
        yield ok(CHECK, description)
        for path in settings.read_paths:
            if not path.exists():
                yield warn(CHECK, f"AGENT_READ_PATHS: there is no {path}.")
        return
    else:
        obstacle = probe(settings).obstacle
        yield warn(CHECK, f"{sentence} {_remedy(obstacle)}" if obstacle else sentence)
    if any(each.network not in (("public",), ("host",)) for each in settings.variants):
        yield warn(CHECK, "AGENT_NETWORK has no effect without a bubblewrap sandbox.")


def _remedy(obstacle: str) -> str:
    if obstacle == bubblewrap.NOT_INSTALLED:
        commands = [command for tool, command in _INSTALL_COMMANDS.items() if shutil.which(tool)]
        step = f"run: sudo {commands[0]}" if commands else "install bubblewrap."
        return f"For a full sandbox, {step}"
    said = f"bubblewrap cannot start ({obstacle})."
    if any(mark.exists() for mark in _CONTAINER_MARKS):
        return f"{said} A container refuses new namespaces by default: see docs/security.md."
    with suppress(OSError):
        if _APPARMOR_SWITCH.read_text().strip() == "1":
            return f"{said} {_APPARMOR_STEP}"
    return f"{said} It needs user namespaces: check `sysctl user.max_user_namespaces`."
