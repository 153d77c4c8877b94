"""`!stop`."""

from slack_listener.approvals import decisions
from slack_listener.commands.arguments import means_all
from slack_listener.commands.command import Command, Given, Obeyed
from slack_listener.threads import deliveries, turns
from slack_listener.threads.request import request_time
from slack_listener.threads.thread import Cancelling

NOTHING_TO_STOP = "Nothing is running in this thread."
DELIVERY_HALTED = "Stopped. The rest of my answer was not sent."
FOR_OTHER_THREADS = "Nothing is stopped. Say `!stop` in a thread, or `!stop all` here for all."
ALREADY_STOPPING = "I am still trying to stop it."


def is_stop_all(command: str | None, argument: str) -> bool:
    return command == STOP.name and means_all(argument)


def _stop(given: Given) -> Obeyed:
    stop = given.request
    thread = deliveries.halt(given.thread, before=stop.at)
    queued = [each for each in given.queued if each.at < stop.at]
    in_turn = thread.turn.requests if thread.turn else ()
    if isinstance(thread.state, Cancelling) and thread.state.stop:
        is_repeat = thread.state.stop != stop.id
        return Obeyed(turns.join(thread, queued), ALREADY_STOPPING if is_repeat else None)
    if queued or any(request_time(each) < stop.at for each in in_turn):
        thread = decisions.decline_for_stop(thread, stop.message.user)
        return Obeyed(turns.stop(thread, stop, queued, given.now), None)
    if isinstance(thread.state, Cancelling):
        return Obeyed(thread, ALREADY_STOPPING)
    if thread != given.thread:
        return Obeyed(thread, DELIVERY_HALTED)
    return Obeyed(thread, NOTHING_TO_STOP if stop.message.is_reply else FOR_OTHER_THREADS)


STOP = Command(
    "stop",
    _stop,
    "`!stop` ends what I am doing in a thread, and `!stop all` at the top level ends all of it",
)
