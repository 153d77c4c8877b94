"""The alerts that were folded into an investigation: their records, and each one's answer."""

from slack_listener.slack import permalink
from slack_listener.slack.message import Identity, Message
from slack_listener.state.records import Records
from slack_listener.thread_key import ThreadKey
from slack_listener.threads import markers
from slack_listener.threads.request import Request
from slack_listener.threads.thread import Delivery, Post, Reaction
from slack_listener.times import day

POINTERS = 3  # This many repeats get a link to the investigation, and the rest get a reaction.
EMOJI = "repeat"  # A check mark on an alert would be read as saying that the trouble is over.


class Repeats:
    def __init__(self, records: Records) -> None:
        self._records = records

    def add(self, investigation: ThreadKey, alert: Message) -> int:
        """Returns how many repeats the investigation now has."""
        self._records.put(_prefix(investigation) + alert.ts, alert)
        return len(self._records.keys(_prefix(investigation)))

    def latest(self, investigation: ThreadKey, known: int, most: int) -> tuple[int, list[Message]]:
        """How many repeats there are, and at most `most` of those after the first `known`."""
        keys = self._records.keys(_prefix(investigation))
        found = (self._records.get(key, Message) for key in keys[known:][-most:])
        return len(keys), list(filter(None, found))


def answer(repeat: Request, me: Identity) -> Delivery:
    alert, decision = repeat.message, repeat.decision
    if decision.repeat_number > POINTERS and me.may("reactions:write"):
        return Reaction(alert.ts, EMOJI, add=True)
    first = ThreadKey(alert.channel, decision.investigation)
    link = permalink.build(me.url, first, first.ts)
    text = f"This repeats [an earlier alert]({link}). See its thread, or mention me here."
    return Post(markers.answer(repeat.id, 0), text)


def is_marked(alert: Message, me: Identity) -> bool:
    """Whether Slack shows that it has had the reaction for an answer."""
    return any(each.name == EMOJI and me.user in each.users for each in alert.reactions)


def _prefix(investigation: ThreadKey) -> str:
    return f"repeat:{day(float(investigation.ts))}:{investigation}:"
