"""The variables that every sandbox has. Nothing else of the listener's is inherited."""

import os
from collections.abc import Sequence
from pathlib import Path

from slack_listener.agent.folders import SandboxFolder
from slack_listener.agent.interface import Isolation
from slack_listener.agent.sandbox import machine
from slack_listener.agent.sandbox.network.rules import Rules
from slack_listener.agent.sandbox.paths import View, seen_by_agent
from slack_listener.agent.sandbox.processes import PYTHON

_STANDARD_PATH = ("/usr/local/bin", "/usr/bin", "/bin")

# No person is at the terminal to leave a pager or an editor, or to type a password.
_UNATTENDED = {
    "TERM": "dumb",
    "NO_COLOR": "1",
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER"), "cat"),
    "GIT_EDITOR": "true",
    "GIT_SSH_COMMAND": "ssh -o BatchMode=yes",
    "PIP_NO_INPUT": "1",
    "npm_config_yes": "true",
    "npm_config_progress": "false",
    "DEBIAN_FRONTEND": "noninteractive",
}


def variables(
    folder: SandboxFolder, isolation: Isolation, view: View, network: Sequence[str]
) -> dict[str, str]:
    home = seen_by_agent(folder, folder.home, isolation)
    rules = Rules.parse(network)
    is_filtered = isolation is Isolation.SANDBOX and not rules.is_open
    proxies = rules.proxies_inside if is_filtered else machine.proxies()
    return {
        "LANG": "C.UTF-8",
        **{name: os.environ[name] for name in ("LANG", "LC_ALL", "TZ") if name in os.environ},
        "HOME": home,
        "TMPDIR": seen_by_agent(folder, folder.tmp, isolation),
        "PATH": os.pathsep.join((f"{home}/.local/bin", *_search_path(isolation, view))),
        **_UNATTENDED,
        **machine.certificate_variables(),
        **{f"{scheme}_proxy": address for scheme, address in proxies.items()},
        **{f"{scheme.upper()}_PROXY": address for scheme, address in proxies.items()},
        "NODE_USE_ENV_PROXY": "1",
        "UV_LINK_MODE": "copy",  # Its cache is on another mount, and it would warn each time.
    }


def _search_path(isolation: Isolation, view: View) -> list[str]:
    folders = dict.fromkeys((*os.get_exec_path(), *_STANDARD_PATH, str(Path(PYTHON).parent)))
    if isolation in (Isolation.SANDBOX, Isolation.LANDLOCK):
        # Under Landlock, a shell would find a program in a closed folder and then fail to run it.
        return [each for each in folders if view.shows(Path(each))]
    return list(folders)
