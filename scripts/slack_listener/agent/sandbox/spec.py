"""All that is needed to open a thread's sandbox, as plain data that can go to another process."""

import shutil
from pathlib import Path

from msgspec import Struct

from slack_listener.agent.checkout import credentials, mirrors
from slack_listener.agent.folders import SandboxFolder, ThreadFolder
from slack_listener.agent.interface import Isolation, Job
from slack_listener.agent.sandbox import environment, machine, paths
from slack_listener.agent.sandbox.probe import probe
from slack_listener.settings import Settings, checkout

MB = 1_000_000


class Caps(Struct, frozen=True):
    memory_bytes: int
    processes: int  # Each of a process's threads counts as one.
    disk_bytes: int


class Spec(Struct, frozen=True):
    isolation: Isolation
    root: str  # The sandbox's own folder is here.
    readable: tuple[str, ...]  # These files and folders of the machine are seen at their own paths.
    links: dict[str, str]  # These links lead to them. The values are their targets.
    environment: dict[str, str]  # Every program gets these variables, which include the secrets.
    network: tuple[str, ...]
    proxies: dict[str, str]  # The machine's own proxies go by scheme, and `no` has the exceptions.
    caps: Caps
    shown: str = ""  # If this is another sandbox's root, its working directory is seen, read-only.

    @property
    def folder(self) -> SandboxFolder:
        return SandboxFolder(Path(self.root))

    def seen(self, path: Path) -> str:
        return paths.seen_by_agent(self.folder, path, self.isolation)

    def __repr__(self) -> str:
        return f"Spec({self.root}, {self.isolation.value})"  # The fields hold secrets.


def spec_for(
    settings: Settings,
    job: Job,
    isolation: Isolation | None = None,
    folder: SandboxFolder | None = None,
) -> Spec:
    """By default it has the best isolation that this machine offers, and the thread's folder.

    Only the mirrors that exist by now will be readable.
    """
    isolation = isolation or probe(settings).isolation
    folder = folder or ThreadFolder(settings.state_dir, job.thread)
    packages = machine.package_sources()
    wanted = [
        *machine.system_paths(),
        *packages.paths,
        *map(Path, (*machine.certificate_variables().values(), *job.skills)),
        *_mcp_programs(job),
        *settings.read_paths,
        *(mirrors.path_of(settings.state_dir, each) for each in job.repositories),
    ]
    private = [Path.home(), settings.state_dir, settings.env_file, settings.config_file, checkout()]
    view = paths.view_of(wanted, [*filter(None, private), *settings.private_paths])
    network = (*job.network, *packages.hosts) if "public" in job.network else job.network
    return Spec(
        isolation=isolation,
        root=str(folder.root),
        readable=tuple(map(str, view.readable)),
        links={str(link): str(target) for link, target in view.links.items()},
        environment={
            **environment.variables(folder, isolation, view, network),
            **credentials.for_agent(job, settings.state_dir),
            **credentials.secrets_for_agent(job),
        },
        network=network,
        proxies=machine.proxies(),
        caps=Caps(int(settings.memory_mb * MB), settings.max_processes, int(settings.disk_mb * MB)),
    )


def _mcp_programs(job: Job) -> list[Path]:
    """A server's program is often in the operator's home, as `uvx` is."""
    commands = (str(server.get("command", "")) for server in job.mcp_servers.values())
    found = [Path(each).absolute() for each in map(shutil.which, commands) if each]
    return [*found, *(each.with_name("uv") for each in found if each.name == "uvx")]
