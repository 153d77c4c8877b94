"""`!transcript`."""

from slack_listener.commands.command import Command, Report, Resources
from slack_listener.errors import SetupError, Unavailable
from slack_listener.slack import markup

FILE_NAME = "transcript.txt"
NOT_BEGUN = "I have not worked in this thread yet, so there is no transcript."
UNREADABLE = "I could not read my conversation from its agent-server. Try again later."
HERE = "This is what I was asked and what I did in this thread. It leaves out what I read in Slack."


def _report(resources: Resources) -> Report:
    # An idle tick imports every command, and has no use for these.
    from slack_listener.transcript import audience, items, text

    thread, slack = resources.thread, resources.slack
    try:
        found = list(
            items.items_of(resources.backend.entries(thread.key, thread.conversation), thread)
        )
    except SetupError, Unavailable:
        return Report(UNREADABLE)
    if not found:
        return Report(NOT_BEGUN)
    messages = slack.reader.thread(thread.key)
    mentioned = [user for each in messages for user in markup.mentions(each.text)]
    names = slack.directory.names([*items.people_in(found), *mentioned])

    def name_of(user: str) -> str:
        return names.get(user, user)

    texts = {
        each.ts: markup.readable(each.own_text, name_of)
        for each in messages
        if not each.housekeeping
    }
    most_bytes = min(text.MOST_BYTES, resources.settings.file_limit_bytes)
    writer = text.Writer(resources.mask, name_of, most_bytes)
    return Report(HERE, {FILE_NAME: writer.write(list(audience.for_thread(found, texts))).encode()})


TRANSCRIPT = Command(
    "transcript",
    help="`!transcript` posts my commands, their output and my edits in this thread, as a file",
    report=_report,
)
