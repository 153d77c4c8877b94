"""One session in the agent process. It ends with an ending, whatever fails."""

import socket
import traceback
from contextlib import ExitStack, closing
from pathlib import Path

from openhands.sdk import LLM

from slack_listener import background
from slack_listener.agent.embedded.process import lock, mcp_servers, model, prompt, tools
from slack_listener.agent.embedded.process.conversation import Conversation
from slack_listener.agent.embedded.process.link import Link, SessionEnded
from slack_listener.agent.embedded.process.model_calls import ModelCalls
from slack_listener.agent.embedded.process.skills import Skills
from slack_listener.agent.embedded.process.steps import Steps
from slack_listener.agent.embedded.wire import LogLine, Start, Wire
from slack_listener.agent.events import (
    Cause,
    Died,
    Ending,
    Failed,
    HostTried,
    LimitReached,
    Waiting,
)
from slack_listener.agent.folders import ThreadFolder
from slack_listener.agent.sandbox.box import Sandbox


def warm_up() -> None:
    """Do once what the first turn would otherwise wait for."""
    import openai.resources  # noqa: F401

    LLM(model="gpt-4o")


def serve(connection: socket.socket) -> None:
    with closing(Wire(connection)) as wire:
        start = next(wire.receive(Start), None)
        if start:
            link = Link(wire, start.job.notes)
            background.start("orders", link.listen)
            wire.send(_ending_of(start, link))


def _ending_of(start: Start, link: Link) -> Ending:
    try:
        with ExitStack() as held:
            return _run(start, link, held)
    except SessionEnded as ended:
        return ended.ending
    except Exception:
        return Died(traceback.format_exc())


def _run(start: Start, link: Link, held: ExitStack) -> Ending:
    job = start.job
    folder = ThreadFolder(Path(start.state_dir), job.thread)
    held.enter_context(lock.holding(folder.root, link))
    try:
        skills = Skills(job.skills)
        servers = mcp_servers.described(job)
        llm = model.load(job.llm)
    except Exception as error:
        raise SessionEnded(Failed(Cause.SETUP, f"{type(error).__name__}: {error}")) from error
    conversation = held.enter_context(closing(Conversation(job, folder, llm)))
    llm.route_through(ModelCalls(link, conversation, job.allowance).make)
    box = held.enter_context(closing(_sandbox(start, link, conversation)))
    link.closed.add_done_callback(lambda _: box.close())
    own = [*tools.in_sandbox(box, link), *tools.in_tick(job.tools, link), *skills.tools()]
    connected = mcp_servers.connect(servers, box, link, taken={each.name for each in own})
    conversation.equip(
        [*own, *connected.tools],
        prompt.fixed(job.instructions, skills.listing()),
        prompt.varying(start.work_folder, job.secrets, connected.faults),
    )
    ending = Steps(job, conversation, link, skills, connected.hints).run()
    if isinstance(ending, Waiting):
        box.keep_variables()
    return ending


def _sandbox(start: Start, link: Link, conversation: Conversation) -> Sandbox:
    def report_host(host: str, is_allowed: bool) -> None:
        event = "host_reached" if is_allowed else "host_refused"
        link.report(LogLine(event, {"host": host}, is_warning=not is_allowed))
        link.report(HostTried(host, is_allowed))

    return Sandbox(
        start.sandbox,
        directory=tools.last_directory(conversation.events()),
        on_limit=lambda notice: link.report(LimitReached(notice)),
        on_host=report_host,
        resumes=start.job.verdict is not None,
    )
