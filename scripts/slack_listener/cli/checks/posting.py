"""What only a real post can show: that markers survive, and that cards and uploads work."""

import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

from slack_listener.cli.checks import slack_app
from slack_listener.cli.listener import Listener
from slack_listener.errors import SetupError, Unavailable
from slack_listener.findings import Finding, fail, guarded, ok, warn
from slack_listener.settings import DEFINITIONS, Settings
from slack_listener.slack import payloads
from slack_listener.slack.client import Refused, Uncertain
from slack_listener.slack.decoding import sequence
from slack_listener.slack.message import Message, Standing
from slack_listener.slack.workspace import Workspace
from slack_listener.thread_key import ThreadKey

# A fresh post can be missing from an immediate read.
PAUSES_SECONDS = (0.0, 1.0, 2.0, 4.0, 8.0)
MEMBERS_TRIED = 10
RECENT_MESSAGES = 50
FILE_NAME = "doctor.txt"


def check_all(listener: Listener, channel: str) -> Iterator[Finding]:
    """`channel` is an id or a name. Whatever is posted there is deleted again."""
    trial = _Trial(listener.slack, _channel_id(listener, channel))
    findings: list[Finding] = []
    try:
        findings += guarded("post", trial.start())
        if trial.thread.ts:
            findings += guarded("marker", trial.marker())
            findings += guarded("card", trial.edited_card())
            findings += guarded("card", trial.streamed_card())
            findings += guarded("reaction", trial.reactions(listener.settings))
            if listener.settings.file_limit_bytes:
                findings += guarded("upload", trial.upload())
    finally:
        findings += trial.clean_up()
    yield from findings


def _channel_id(listener: Listener, channel: str) -> str:
    for each in slack_app.joined(listener).values():
        if channel.removeprefix("#") in (each.id, each.name):
            return each.id
    invite = f"`/invite @{listener.slack.directory.me.name}`"
    raise SetupError(f"--post: the bot is in no channel {channel}. Check it, and {invite} there.")


class _Trial:
    """One thread, in which each kind of write is tried."""

    def __init__(self, slack: Workspace, channel: str) -> None:
        self.thread = ThreadKey(channel, "")
        self._slack = slack
        self._id = f"doctor:{uuid.uuid4().hex}"
        self._replies: list[str] = []
        self._file_id = ""

    def start(self) -> Iterator[Finding]:
        channel = self.thread.channel
        try:
            ts = self._slack.client.call(
                "chat.postMessage",
                channel=channel,
                text="A test by `slack-listener doctor`. It deletes itself.",
                metadata=payloads.metadata(self._id),
            )["ts"]
        except Uncertain:
            recent = self._slack.reader.history_page(channel, 0, limit=RECENT_MESSAGES).messages
            ts = next((each.ts for each in recent if each.marker == self._id), "")
            if not ts:
                raise
        self.thread = ThreadKey(channel, ts)
        yield ok("post", f"the bot can post in {channel}")

    def marker(self) -> Iterator[Finding]:
        marker, covers = f"{self._id}:answer", (self.thread.ts,)
        ts = self._slack.poster.post(self.thread, marker, "An **answer**.", covers=covers)
        self._replies.append(ts)
        found = self._read_back(lambda message: message.ts == ts)
        if found is None:
            yield fail("marker", "Slack took an answer, but does not show it in its thread.")
        elif (found.marker, found.covers) != (marker, covers):
            yield fail(
                "marker",
                "Slack dropped an answer's metadata, so an answer whose response is lost may be "
                "posted twice. Check that nothing between here and Slack alters requests, "
                "and report it if nothing does.",
            )
        else:
            yield ok("marker", "an answer's marker is still there when it is read back")

    def edited_card(self) -> Iterator[Finding]:
        ts = self._slack.poster.post(self.thread, f"{self._id}:card", "A card.")
        self._replies.append(ts)
        self._slack.poster.edit(self.thread.channel, ts, "A card, **edited**.")
        yield ok("card", "a card can be edited in place")

    def streamed_card(self) -> Iterator[Finding]:
        call, me = self._slack.client.call, self._slack.directory.me
        task = {"type": "task_update", "id": "test", "title": "A step", "status": "complete"}
        try:
            ts = call(
                "chat.startStream",
                channel=self.thread.channel,
                thread_ts=self.thread.ts,
                recipient_user_id=self._a_member(),
                recipient_team_id=self._slack.directory.channel(self.thread.channel).team
                or me.team,
                task_display_mode="plan",
                chunks=[{"type": "plan_update", "title": "A card"}, task],
            )["ts"]
            self._replies.append(ts)
            call("chat.stopStream", channel=self.thread.channel, ts=ts)
        except Refused as refusal:
            yield warn("card", f"Cards will be edited messages, as Slack refused {refusal}.")
        else:
            yield ok("card", "Slack's own task cards work")

    def reactions(self, settings: Settings) -> Iterator[Finding]:
        if all(each.reply_mode != "thread+reaction" for each in settings.variants):
            return
        for setting in ("ack_reaction", "done_reaction", "fail_reaction"):
            name, variable = getattr(settings, setting), DEFINITIONS[setting].variable
            try:
                self._slack.poster.react(self.thread.channel, self.thread.ts, name)
            except Refused as refusal:
                if refusal.code != "invalid_name":
                    raise
                yield fail("reaction", f"{variable}: there is no :{name}:. Name another emoji.")
            else:
                yield ok("reaction", f":{name}: can be added")

    def upload(self) -> Iterator[Finding]:
        self._file_id = self._slack.files.stage(FILE_NAME, b"A test.\n")
        self._slack.files.share(self.thread, self._file_id, FILE_NAME)
        if self._read_back(lambda message: any(f.id == self._file_id for f in message.files)):
            yield ok("upload", "a file arrives in its thread")
        else:
            yield fail("upload", "Slack took a file, but does not show it in its thread.")

    def clean_up(self) -> Iterator[Finding]:
        if not self.thread.ts:
            return
        slack, problems = self._slack, []
        # A read also finds the file's message, and any post whose response was lost.
        with suppress(Refused, Unavailable, SetupError):
            shown = slack.reader.thread(self.thread)
            self._replies += [each.ts for each in shown if slack.directory.me.wrote(each)]
        # The parent goes last, or Slack would leave a tombstone in its place.
        posts = sorted({*self._replies, self.thread.ts}, reverse=True)
        deletions = [partial(slack.files.delete, self._file_id)] if self._file_id else []
        deletions += [partial(slack.poster.delete, self.thread.channel, ts) for ts in posts]
        for delete in deletions:
            try:
                delete()
            except (Refused, Unavailable, SetupError) as error:
                problems.append(error)
        if problems:
            yield warn("clean-up", f"Delete the test's thread by hand: {problems[0]}.")
        else:
            yield ok("clean-up", "the test's posts are deleted")

    def _read_back(self, is_wanted: Callable[[Message], bool]) -> Message | None:
        for seconds in PAUSES_SECONDS:
            time.sleep(seconds)
            for message in self._slack.reader.thread(self.thread):
                if is_wanted(message):
                    return message
        return None

    def _a_member(self) -> str:
        """A stream must name the person whom it is for."""
        directory, (channel, ts) = self._slack.directory, self.thread
        members = self._slack.client.call("conversations.members", channel=channel).get("members")
        for user in islice(sequence(members), MEMBERS_TRIED):
            if directory.standing(Message(channel, ts, ts, user=user)) is Standing.MEMBER:
                return str(user)
        return directory.me.user
