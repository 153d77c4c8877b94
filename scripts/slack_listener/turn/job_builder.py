"""Gathering what the agent is given: the job, and a note for each request."""

import base64
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from slack_listener.agent import pending
from slack_listener.agent.events import Usage
from slack_listener.agent.folders import safe_name
from slack_listener.agent.interface import Job, Note, Verdict
from slack_listener.errors import Unavailable
from slack_listener.slack.client import Refused
from slack_listener.slack.files import FileRefused
from slack_listener.slack.message import File, Message, is_direct
from slack_listener.threads.leased import Desk
from slack_listener.threads.thread import Request, Turn
from slack_listener.tools.history import access
from slack_listener.tools.history.spec import SPEC
from slack_listener.turn import prompt

FILES_PER_REQUEST = 10
DOWNLOAD_TRIES = 3
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
IMAGE_LIMIT_BYTES = 3_750_000  # Five million in base64, which is where providers refuse.


class Briefing:
    def __init__(self, desk: Desk, turn: Turn) -> None:
        self._desk = desk
        self._turn = turn
        self._slack = desk.services.slack
        self._backend = desk.services.backend
        self._told_until = desk.thread.heard_until

    def open_conversation(self) -> None:
        thread, turn = self._desk.thread, self._turn
        if thread.conversation and self._backend.remembers(thread.key, thread.conversation):
            return
        thread.conversation = self._backend.new_conversation()
        thread.conversation_usage = Usage()
        thread.is_rebuilt = thread.is_rebuilt or bool(thread.heard_until)
        thread.heard_until = self._told_until = 0.0
        turn.interrupted = turn.interrupted or bool(turn.heard)
        turn.heard = []

    def notes(self, requests: Sequence[Request]) -> list[Note]:
        unheard = [each for each in requests if each.id not in self._turn.heard]
        around = self._thread_messages(unheard) if unheard else []
        notes = []
        for request in unheard:
            before = [each for each in around if self._told_until < each.at < request.message.at]
            notes.append(self._note(request, before, is_opening=not self._told_until))
            self._told_until = max(self._told_until, request.message.at)
        return notes

    def job(self, notes: Sequence[Note]) -> Job:
        """Call last: it uses up the approval, if there is one."""
        desk, settings = self._desk, self._desk.settings
        assert desk.thread.conversation
        model = {"LLM_MODEL": settings.model} if settings.model else {}
        llm = {**desk.services.model_variables(), **model}
        cloned = prompt.REPOSITORY if settings.repository else ""
        may_read_history = access.may_offer_tool(self._slack.directory.me)
        return Job(
            thread=desk.key,
            conversation=desk.thread.conversation,
            lead=self._turn.requests[0],
            notes=tuple(notes),
            llm=llm,
            secrets=settings.secrets_for_agent,
            instructions="\n\n".join(filter(None, (prompt.SYSTEM, cloned, settings.instructions))),
            repository=settings.repository,
            skills=tuple(map(str, settings.skills)),
            mcp_servers=self._mcp_servers(),
            tools=(SPEC,) if settings.history_tool and may_read_history else (),
            environment=dict(settings.env or {}),
            network=settings.network,
            verdict=self._verdict(),
        )

    def _verdict(self) -> Verdict | None:
        desk, verdict = self._desk, self._desk.thread.verdict
        if verdict is None or verdict.refusal:
            return verdict
        is_unused = desk.services.ledger.use_approval(desk.key, verdict.action)
        return verdict if is_unused else Verdict(verdict.action, pending.OUTCOME_UNKNOWN)

    def _mcp_servers(self) -> dict[str, object]:
        secrets = self._desk.settings.agent_secrets
        template = json.dumps(self._desk.settings.mcp_servers or {})
        filled = re.sub(r"\$\{(\w+)\}", lambda name: json.dumps(secrets[name[1]])[1:-1], template)
        return dict(json.loads(filled))

    def _thread_messages(self, requests: Sequence[Request]) -> list[Message]:
        """What was said in the thread that the conversation lacks."""
        desk, me = self._desk, self._slack.directory.me
        is_rebuilding = desk.thread.is_rebuilt and not self._told_until
        if not (requests[-1].message.is_reply and (desk.settings.thread_context or is_rebuilding)):
            return []
        try:
            found = self._slack.reader.thread(desk.key, self._told_until)
        except Refused:
            return []
        handled = {each.request for each in desk.thread.outcomes}

        def belongs(message: Message) -> bool:
            if message.housekeeping or message.ts in self._turn.requests or message.text[:1] == "!":
                return False
            if me.wrote(message):
                return not message.is_reply or (is_rebuilding and message.marker[:1].isdigit())
            return desk.settings.thread_context or message.ts in handled

        return list(filter(belongs, found))

    def _note(self, request: Request, before: list[Message], is_opening: bool) -> Note:
        desk, message = self._desk, request.message
        recent = self._channel_messages() if is_opening else []
        names = self._slack.names_in([message, *before[:1], *before[::-1], *recent[::-1]])
        parts = []
        if is_opening and desk.thread.is_rebuilt:
            parts.append(prompt.REBUILT)
            parts += [prompt.RESTARTED] if self._turn.interrupted else []
        for title, messages in (("Earlier in the channel", recent), ("In this thread", before)):
            if messages:
                parts.append(prompt.context(title, [prompt.said(each, names) for each in messages]))
        files = [file for each in (message, *before[::-1]) for file in each.files]
        # An earlier image may be the very thing that the model refused.
        shown = message.files if desk.thread.is_rebuilt else files
        images: list[str] = []
        parts += self._attach(files, shown, images)
        if message.attached:  # Alerts and previews carry words that the asker did not write.
            extra = prompt.said(replace(message, text=""), names)
            parts.append(prompt.context("Shown with the request", [extra]))
        said = prompt.said(replace(message, attached=""), names)
        text = prompt.request_text(said, self._where(), parts)
        return Note(request.id, desk.services.mask(text), tuple(images))

    def _channel_messages(self) -> list[Message]:
        desk = self._desk
        if count := desk.settings.channel_recent:
            with suppress(Refused):
                page = next(
                    self._slack.reader.history_pages(desk.key.channel, 0, desk.key.ts, count)
                )
                return [each for each in page.messages if not each.housekeeping]
        return []

    def _where(self) -> str:
        channel = self._desk.key.channel
        if is_direct(channel):
            return "a direct message"
        with suppress(Refused, Unavailable):
            return f"#{self._slack.directory.channel(channel).name} ({channel})"
        return channel

    def _attach(self, files: list[File], shown: Sequence[File], images: list[str]) -> Iterator[str]:
        desk = self._desk
        assert desk.thread.conversation
        for file in files[:FILES_PER_REQUEST]:
            path = desk.folder.attachments / f"{safe_name(file.id)}-{safe_name(file.name)}"
            try:
                if not path.exists():
                    desk.folder.create()
                    self._slack.files.download(file, path)
            except (FileRefused, Unavailable) as why:
                if isinstance(why, Unavailable) and self._turn.stalls < DOWNLOAD_TRIES:
                    raise
                yield f"The attached file {prompt.quote(file.name)} could not be fetched: {why}."
                continue
            yield f"Attached file: {self._backend.attach(desk.key, desk.thread.conversation, path)}"
            is_image = file in shown and file.mimetype in IMAGE_TYPES
            if is_image and path.stat().st_size <= IMAGE_LIMIT_BYTES:
                encoded = base64.b64encode(path.read_bytes()).decode()
                images.append(f"data:{file.mimetype};base64,{encoded}")
        if len(files) > FILES_PER_REQUEST:
            yield f"Only {FILES_PER_REQUEST} of the {len(files)} files were fetched."
