"""`!stop`."""

from slack_listener.approvals import decisions
from slack_listener.commands.command import Command, Given, Obeyed
from slack_listener.threads import deliveries, turns
from slack_listener.threads.request import request_time
from slack_listener.threads.thread import Cancelling

NOTHING_TO_STOP = "Nothing is running in this thread."
DELIVERY_HALTED = "Stopped. The rest of my answer was not sent."
ALREADY_STOPPING = "I am still trying to stop it."


def is_stop_all(command: str | None, argument: str) -> bool:
    return command == STOP.name and argument.strip("`*_.! ").lower() == "all"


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
    return Obeyed(thread, DELIVERY_HALTED if thread != given.thread else NOTHING_TO_STOP)


STOP = Command(
    "stop",
    _stop,
    "`!stop` ends what I am doing in a thread, and `!stop all` at the top level ends all of it",
)
