"""Telling someone who may not ask that this is why they get no answer."""

from dataclasses import dataclass

from slack_listener import logs
from slack_listener.errors import Unavailable
from slack_listener.slack.client import Refused, Uncertain
from slack_listener.slack.message import Message
from slack_listener.slack.posting import Poster
from slack_listener.state.records import Records
from slack_listener.threads.request import Reason

# Slack shows a private post only to someone who is there, so an older request gets none.
FRESH_SECONDS = 15 * 60

_REMEDY = "Whoever runs me can add you to `SLACK_ALLOWED_USERS`. I will not repeat this."
WORDS = {
    Reason.NOT_ALLOWED: f"Sorry, you are not among those who may ask me here. {_REMEDY}",
    Reason.GUEST: f"Sorry, I do not take requests from guests here. {_REMEDY}",
    Reason.OUTSIDER: f"Sorry, I do not take requests from outside this workspace. {_REMEDY}",
}


@dataclass
class PrivateRefusal:
    records: Records
    poster: Poster

    def tell_once(self, message: Message, reason: Reason) -> None:
        """A person is told at most once in each channel.

        No read can show whether a private post arrived, so it is recorded before it is sent.
        """
        key = f"warned:{message.channel}:{message.user}"
        if reason not in WORDS or not self.records.create(key, None):
            return
        try:
            self.poster.tell_privately(message, WORDS[reason])
        except (Refused, Unavailable) as error:
            logs.warning("refusal_not_told", thread=message.thread, error=error)
            if not isinstance(error, Uncertain):
                self.records.delete(key)  # They are told when they next ask.
