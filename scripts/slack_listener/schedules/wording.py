"""What the listener says about schedules. `who` is the name of the person that one runs as."""

from slack_listener.schedules import timing
from slack_listener.schedules.schedule import FAILURES_IN_A_ROW, Ending, Progress, Schedule

NONE = "There are no schedules here. Ask me to do something later, or every day."
WHICH = "Say which schedule, as in `!cancel 2`. `!schedules` lists them, and `!stop` ends a turn."
SHORT_PROMPT_CHARACTERS = 300

_ENDINGS = {
    Ending.NOT_ALLOWED: "{who} may no longer ask me here",
    Ending.FAILING: f"its last {FAILURES_IN_A_ROW} runs failed",
}


def confirmed(schedule: Schedule, next_at: int, who: str) -> str:
    if schedule.cron:
        when = f"{_recurrence(schedule)}, each time in a new thread. It next runs on"
    else:
        when = "once, in this thread, on"
    return (
        f"⏰ Schedule {schedule.number} is set. It runs as {who}, {when} "
        f"{timing.local(next_at, schedule.zone)}. `!cancel {schedule.number}` ends it.\n"
        f"> {' '.join(schedule.prompt.split())}"
    )


def cancelled(schedule: Schedule) -> str:
    return f"Schedule {schedule.number} is cancelled.\n> {_shortened(schedule)}"


def unknown(number: int) -> str:
    return f"There is no schedule {number} here. `!schedules` lists them."


def declared(number: int) -> str:
    return f"Schedule {number} is in the channel file, so only whoever runs me can end it."


def listed(schedule: Schedule, progress: Progress, who: str) -> str:
    upcoming = timing.local(progress.next_at, schedule.zone)
    when = f"{_recurrence(schedule)}, next on {upcoming}" if schedule.cron else f"on {upcoming}"
    when = "stopped" if progress.is_stopped else when
    return f"- **{schedule.number}** ({_owner(schedule, who)}), {when}: {_shortened(schedule)}"


def opening(schedule: Schedule, who: str) -> str:
    return f"⏰ Schedule {schedule.number} ({_owner(schedule, who)})\n> {_shortened(schedule)}"


def ended(schedule: Schedule, ending: Ending, who: str) -> str:
    remedy = " A change to it in the channel file starts it again." if schedule.is_declared else ""
    return (
        f"Schedule {schedule.number} ({_owner(schedule, who)}) has ended, because "
        f"{_ENDINGS[ending].format(who=who)}.{remedy}\n> {_shortened(schedule)}"
    )


def _recurrence(schedule: Schedule) -> str:
    return timing.in_words(schedule.cron)


def _owner(schedule: Schedule, who: str) -> str:
    return "from the channel file" if schedule.is_declared else f"set by {who}"


def _shortened(schedule: Schedule) -> str:
    prompt = " ".join(schedule.prompt.split())
    is_long = len(prompt) > SHORT_PROMPT_CHARACTERS
    return prompt[:SHORT_PROMPT_CHARACTERS] + "…" if is_long else prompt
