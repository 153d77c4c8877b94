"""One worker's life: take a job, confine itself, work, report."""

import fcntl
import os
import socket
import tempfile
import threading
import traceback
from pathlib import Path

from openhands.sdk.conversation.exceptions import ConversationRunError

from slack_listener.agent.embedded import confinement
from slack_listener.agent.embedded.wire import Start, Wire
from slack_listener.agent.embedded.worker import build
from slack_listener.agent.embedded.worker.orders import Orders
from slack_listener.agent.embedded.worker.steps import Steps
from slack_listener.agent.events import Cause, Died, Ending, Failed
from slack_listener.agent.failures import cause_of
from slack_listener.agent.folders import ThreadFolder

warm_up = build.warm_up


def main(connection: socket.socket) -> None:
    wire = Wire(connection)
    for start in wire.receive(Start):
        try:
            ending = _work(start, wire)
        except ConversationRunError as error:
            kind = type(error.original_exception)
            detail = f"{kind.__name__}: {error.original_exception}"
            is_ours = kind.__module__ == "builtins"  # Such as a full disk: not the model's doing.
            ending = Died(detail) if is_ours else Failed(cause_of(kind.__name__), detail)
        except build.BadSettings as error:
            ending = Failed(Cause.SETUP, str(error))
        except Exception:
            ending = Died(traceback.format_exc())
        wire.send(ending)
        return


def _work(start: Start, wire: Wire) -> Ending:
    folder = ThreadFolder(Path(start.state_dir), start.job.thread)
    # A frozen tick's worker may still be at it, and the SDK has no lock of its own.
    fcntl.flock(os.open(folder.root, os.O_RDONLY), fcntl.LOCK_EX)
    os.chdir(folder.work)
    os.environ["TMPDIR"] = tempfile.tempdir = str(folder.tmp)
    # The model's key is in this process's memory, and its own commands must not read that.
    confinement.prctl(confinement.PR_SET_DUMPABLE, 0)
    if start.confine:
        readable, hidden = map(Path, start.readable), map(Path, start.hidden)
        confinement.confine(folder.root, folder.writable, readable, hidden)
        # The shell would find a program in a folder that is now closed, and then fail to run it.
        os.environ["PATH"] = os.pathsep.join(filter(_can_list, os.get_exec_path()))
    del os.environ["LOG_LEVEL"]  # It was for the SDK, and the agent's programs would obey it.
    orders = Orders(wire, start.job.notes)
    threading.Thread(target=orders.listen, daemon=True).start()
    try:
        steps = Steps(start.job, folder, orders, wire.send)
    except ValueError as error:  # What both json and pydantic raise.
        return Died(f"the conversation cannot be read: {type(error).__name__}", unreadable=True)
    return steps.run()


def _can_list(folder: str) -> bool:
    try:
        os.scandir(folder).close()
    except OSError:
        return False
    return True
