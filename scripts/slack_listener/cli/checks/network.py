"""A real sandbox for each set of rules: that a command runs in it, and what it can reach."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from urllib.parse import urlsplit

from slack_listener import background
from slack_listener.agent.checkout.local_shell import LocalShell
from slack_listener.agent.checkout.repositories import CheckoutFailed
from slack_listener.agent.checkout.shell import Shell
from slack_listener.agent.interface import Conversation, Isolation
from slack_listener.agent.sandbox.box import Sandbox
from slack_listener.agent.sandbox.network.rules import PROXY_PORT, Destination, Entry, Rules
from slack_listener.agent.sandbox.processes import SandboxFailed
from slack_listener.agent.sandbox.spec import spec_for
from slack_listener.cli.checks import variants
from slack_listener.cli.checks.running import Task
from slack_listener.cli.checks.trials import Trials
from slack_listener.cli.checks.variants import Variant
from slack_listener.findings import Finding, fail, ok, warn
from slack_listener.settings import Settings

COMMAND_SECONDS = 30
CONNECT_SECONDS = 20
CHECK_SECONDS = 180
HOSTS_AT_ONCE = 16
WEB_PORTS = (443, 80)
CONNECTED, REFUSED = "200", "403"

# It asks the proxy for a tunnel and sends nothing through it. It prints the status and its reason.
_CONNECT = rf"""exec bash -c '
exec 3<>/dev/tcp/127.0.0.1/{PROXY_PORT} && printf "CONNECT %s HTTP/1.1\r\n\r\n" "$to" >&3 &&
    read -r _ answer <&3 && echo "$answer"'
"""


def tasks(settings: Settings, trials: Trials) -> Iterator[Task]:
    for variant in variants.distinct(settings, lambda each: (each.network, each.env)):
        yield Task("sandbox", partial(_check, variant, trials), CHECK_SECONDS)


def _check(variant: Variant, trials: Trials) -> Iterator[Finding]:
    settings = variants.unequipped(trials.apart(variant.settings))
    return variant.labelled(_try(settings, trials))


def _try(settings: Settings, trials: Trials) -> Iterator[Finding]:
    spec = spec_for(settings, trials.job(settings, Conversation("")))
    rules = Rules.parse(settings.network)
    with closing(Sandbox(spec)) as box:
        obstacle = _obstacle_to_commands(box)
        if obstacle:
            caps = "AGENT_MEMORY_MB, AGENT_MAX_PROCESSES and AGENT_DISK_MB"
            yield fail("sandbox", f"A command cannot run. Check AGENT_ENV, {caps}.\n{obstacle}")
            return
        yield ok("sandbox", "a command runs")
        if spec.isolation is Isolation.SANDBOX and not rules.is_open:
            shell = LocalShell(lambda: box)
            if rules.allows_public:
                yield _public(shell, settings.api_url)
            hosts = [each for each in rules.entries if not each.is_wildcard]
            yield from background.map_all("network", partial(_listed, shell), hosts, HOSTS_AT_ONCE)


def _obstacle_to_commands(box: Sandbox) -> str:
    try:
        result = box.run("touch tried && sleep 0.1", timeout=COMMAND_SECONDS)
    except SandboxFailed as error:
        return str(error)
    return "" if result.exit_code == 0 and not result.notes else result.text


def _public(shell: Shell, api_url: str) -> Finding:
    """Slack stands for every public host, as it is one that this machine must reach anyway."""
    address = urlsplit(api_url)
    port = address.port or (443 if address.scheme == "https" else 80)
    destination = Destination(address.hostname or "", port)
    status, reason = _connect(shell, destination)
    if status == CONNECTED:
        return ok("network", f"a command reaches public hosts, such as {destination}")
    if status == REFUSED:
        return ok("network", "the proxy answers; Slack's address is private, so no host was tried")
    fix = "Check this machine's DNS and firewall, and HTTPS_PROXY if it needs one."
    return fail("network", f"A command cannot reach a public host. {fix}\n{reason}")


def _listed(shell: Shell, entry: Entry) -> Finding:
    reasons = []
    for port in (entry.port,) if entry.port else WEB_PORTS:
        destination = Destination(entry.host, port)
        status, reason = _connect(shell, destination)
        if status == CONNECTED:
            return ok("network", f"a command reaches {destination}")
        reasons.append(reason)
    if entry.port:
        fix = "Check AGENT_NETWORK, and that the host is up."
        return fail("network", f"A command cannot reach {destination}. {fix}\n{reasons[0]}")
    fix = "Check AGENT_NETWORK. If it serves on another port, name that port there."
    return warn("network", f"{entry.host} answers on neither web port. {fix}\n{reasons[0]}")


def _connect(shell: Shell, destination: Destination) -> tuple[str, str]:
    """The proxy's status and its reason."""
    try:
        output = shell.run(_CONNECT, {"to": str(destination)}, CONNECT_SECONDS)
    except CheckoutFailed as error:
        return "", str(error)
    status, _, reason = output.stdout.decode(errors="replace").strip().partition(" ")
    return status, reason or output.stderr or f"Nothing came in {CONNECT_SECONDS} s."
