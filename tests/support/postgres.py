"""A private PostgreSQL cluster on loopback."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.services import free_port, serving, wait_until


def find_postgres():
    """The folder that holds PostgreSQL's server programs, or None."""
    debian = os.pathsep.join(map(str, Path("/usr/lib/postgresql").glob("*/bin")))
    initdb = shutil.which("initdb") or shutil.which("initdb", path=debian)
    return Path(initdb).resolve().parent if initdb else None


@contextmanager
def postgres_cluster(programs):
    """Yield the port of a new cluster, which trusts the user `postgres`."""
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    port = free_port()
    # Not pytest's temporary folder, which only its owner may enter.
    with tempfile.TemporaryDirectory(prefix="postgres-") as name:
        folder = Path(name)
        if user:
            shutil.chown(folder, user)
        # A language's collation, as hosted databases have: keys do not sort as in SQLite.
        initdb = "-D data -U postgres -A trust -E UTF8 --no-sync --locale=C"
        collation = "--locale-provider=icu --icu-locale=en-US-u-ka-shifted"
        subprocess.run(
            [programs / "initdb", *initdb.split(), *collation.split()],
            cwd=folder,
            user=user,
            check=True,
            stdout=subprocess.DEVNULL,
        )
        server = f"-D data -F -h 127.0.0.1 -p {port} -k {folder}"
        probe = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
        with serving([programs / "postgres", *server.split()], folder, user=user):
            wait_until(lambda: subprocess.run(probe).returncode == 0, "PostgreSQL to start")
            yield port
