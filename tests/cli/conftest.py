import json
import os
from typing import NamedTuple

import pytest

from slack_listener.cli.main import main


class Ran(NamedTuple):
    code: int
    out: str
    errors: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(listener, monkeypatch, capsys):
    """Run the command line in this process, with only the listener's variables. "" unsets one."""

    def run(*arguments, **settings):
        capsys.readouterr()
        umask = os.umask(0o022)
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", listener.env | settings)
            try:
                code = main(arguments)
            except SystemExit as stop:
                code = stop.code
            finally:
                os.umask(umask)
        return Ran(code, *capsys.readouterr())

    return run


@pytest.fixture
def link(listener):
    return lambda ts, channel=None: listener.slack.permalink(channel or listener.channel, ts)


@pytest.fixture
def crontab(listener, tmp_path):
    """The file behind a stand-in for the `crontab` program, which would edit the real one."""
    table, program = tmp_path / "table", tmp_path / "bin" / "crontab"
    program.parent.mkdir()
    program.write_text(
        f"""#!/bin/sh
        [ "$1" = - ] && exec cat > '{table}'
        [ -e '{table}' ] && exec cat '{table}'
        echo "no crontab for someone" >&2; exit 1
        """
    )
    program.chmod(0o755)
    listener.env["PATH"] = f"{program.parent}:{listener.env['PATH']}"
    return table
