"""Whose words a request holds, which depends on how it was made."""

from msgspec.structs import replace

from slack_listener.slack.message import Message
from slack_listener.threads.request import Origin, Request


def is_reaction(request: Request) -> bool:
    return request.origin is Origin.REACTION or bool(request.written_by)


def is_typed(request: Request) -> bool:
    """Whether its message is its asker's own. Only then is an edit of it an instruction."""
    return not (request.scheduled or is_reaction(request))


def as_written(request: Request) -> Message:
    """Its message under the name of the author, who for a reaction is not the asker."""
    return replace(request.message, user=request.written_by or request.message.user)


def edited(request: Request, now_reads: Message) -> Request:
    """The same asker's request, about its message as that now reads."""
    if request.scheduled:
        return request
    if is_reaction(request):
        now_reads = now_reads.as_asked_by(request.message.user)
    return replace(request, message=now_reads)


def text_with_links(request: Request) -> str:
    """Previews and shared messages are left out, as the asker did not give the links in them."""
    if request.scheduled:
        return request.scheduled.prompt
    message = request.message
    if is_reaction(request):
        return message.whole_text.removesuffix(message.quoted)
    return message.own_text
