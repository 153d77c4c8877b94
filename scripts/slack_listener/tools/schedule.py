"""The `schedule` tool's entry in the table of tools."""

from slack_listener.agent.interface import ToolSpec
from slack_listener.schedules import building, changes, people, timing, wording
from slack_listener.schedules.schedule import Schedule
from slack_listener.schedules.store import Schedules
from slack_listener.threads.request import Request
from slack_listener.tools.tool import Arguments, Caller, Tool

NO_PERSON = "Only a person's request can set a schedule, and not a bot's or a scheduled run."
SEVERAL_ASKERS = (
    "A schedule runs as the person who asked for it, and this turn has requests from more than one "
    "asker. Say so. Whoever wants it can ask again once you have answered."
)
NOT_OWN = "Without a person's request, a scheduled run can cancel only its own schedule."
TOLD = "The thread has been told this, so do not repeat it:"

_DESCRIPTION = """\
Have yourself called later in this channel, with `prompt`. To create, give one of `in_minutes`, \
`at` and `cron`, in the asker's time zone. A one-off continues this thread. With `cron`, each run \
opens a new thread and remembers nothing, so the prompt must say it all."""

SPEC = ToolSpec(
    name="schedule",
    description=_DESCRIPTION,
    parameters={
        "type": "object",
        "required": ["action"],
        "properties": {
            "action": {"type": "string", "enum": ["create", "list", "cancel"]},
            "prompt": {"type": "string", "description": "What to do then."},
            "in_minutes": {"type": "number"},
            "at": {"type": "string", "description": "Such as 2030-01-31T09:00."},
            "cron": {"type": "string", "description": "Five fields, such as 0 9 * * 1-5."},
            "number": {"type": "integer", "description": "The schedule to cancel."},
        },
    },
    is_read_only=False,
    keeps_results=True,
)


def _serve(caller: Caller, arguments: Arguments) -> str:
    action = arguments.get("action")
    try:
        if action == "create":
            return _create(caller, arguments)
        if action == "cancel":
            return _cancel(caller, arguments)
        if action != "list":
            raise ValueError("`action` must be create, list or cancel.")
    except ValueError as error:
        return f"Nothing was changed. {error}"
    store = Schedules(caller.ledger.records)
    return caller.mask(people.listing(store, caller.thread.channel, caller.slack.directory))


def _create(caller: Caller, arguments: Arguments) -> str:
    creator = _last_person(caller)
    if creator is None:
        raise ValueError(NO_PERSON)
    if any(each.asker != creator.asker for each in caller.requests):
        raise ValueError(SEVERAL_ASKERS)
    if isinstance(arguments.get("prompt"), str):
        arguments = arguments | {"prompt": caller.mask(arguments["prompt"])}
    zone = people.zone_of(creator.message.user, caller.slack.directory)
    wanted = building.from_call(arguments, creator, caller.requests[0].id, zone, caller.clock.now())
    return f"{TOLD}\n{_confirm(caller, *changes.add_for_person(caller.ledger, *wanted))}"


def _cancel(caller: Caller, arguments: Arguments) -> str:
    typed = str(arguments.get("number"))
    if not (typed.isdecimal() and len(typed) < 10):
        raise ValueError("`number` must be a schedule's number, as `list` gives it.")
    number = int(typed)
    own_runs = (
        each for each in caller.requests if each.scheduled and each.scheduled.number == number
    )
    request = _last_person(caller) or next(own_runs, None)
    if request is None:
        raise ValueError(NOT_OWN)
    return f"{TOLD}\n{_tell_of_cancelling(caller, changes.cancel(caller.ledger, request, number))}"


def _recover(caller: Caller) -> None:
    store, channel = Schedules(caller.ledger.records), caller.thread.channel
    requests = {each.id for each in caller.requests}
    for entry in store.entries(channel):
        schedule, progress = store.get(channel, entry.number), store.progress(entry)
        if schedule and progress and schedule.request in requests:
            changes.record_setting(caller.ledger, schedule)
            _confirm(caller, schedule, progress.next_at)
        if schedule and schedule.cancelled_by in requests:
            _tell_of_cancelling(caller, schedule)


def _confirm(caller: Caller, schedule: Schedule, next_at: int) -> str:
    text = wording.confirmed(schedule, next_at, people.name_of(schedule, caller.slack.directory))
    caller.say(f"scheduled{schedule.number}", text)
    return text


def _tell_of_cancelling(caller: Caller, schedule: Schedule) -> str:
    text = wording.cancelled(schedule)
    caller.say(f"cancelled{schedule.number}", text)
    # Its progress goes last, as that is how `_recover` finds it.
    Schedules(caller.ledger.records).clear(schedule.channel, schedule.number)
    return text


def _last_person(caller: Caller) -> Request | None:
    """A scheduled run does not count as its creator here, so that schedules cannot breed."""
    by_people = (each for each in caller.requests if not (each.scheduled or each.decision.from_bot))
    return max(by_people, key=lambda each: each.claimed_at, default=None)


def _would_recur(arguments: Arguments) -> bool:
    """Nobody is asked to approve a call that will only be refused."""
    try:
        timing.checked_cron(str(arguments.get("cron")))
    except ValueError:
        return False
    return arguments.get("action") == "create"


def _title(arguments: Arguments) -> str:
    titles = {"create": "Set a schedule", "cancel": "Cancel a schedule"}
    return titles.get(str(arguments.get("action")), "List the schedules")


SCHEDULE = Tool(
    SPEC,
    is_offered=lambda settings, me: settings.reply_mode != "none",
    serve=_serve,
    title=_title,
    is_contained=True,
    outlasts_turn=_would_recur,
    recover=_recover,
)
