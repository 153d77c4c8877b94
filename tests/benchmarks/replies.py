"""Which requests the simulated Slack shows an answer to."""

from collections import defaultdict

from slack_listener.threads import markers
from tests.support.listener import marker
from tests.support.stand_in import answered


def answers_by_request(slack):
    """The posts that answer each request in the workspace, by its channel and id."""
    found = defaultdict(list)
    with slack.lock:
        for channel in slack.channels.values():
            for post in channel.messages.values():
                for request in requests_answered_by(post):
                    found[channel.id, request].append(post)
    return dict(found)


def requests_answered_by(post):
    """The stand-in's answer names those that it heard. Any other has only its metadata."""
    lead = markers.answered_request(marker(post))
    if not lead:  # It is a card, a question or a wait notice, which answer nothing.
        return []
    covered = post["metadata"]["event_payload"].get("covers", "").split()
    return answered(post["text"]) or [lead, *covered]
