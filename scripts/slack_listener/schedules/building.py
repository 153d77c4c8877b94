"""Making a checked schedule of what was asked for. What is wrong raises ValueError."""

from collections.abc import Mapping
from typing import Any

from slack_listener.schedules import declared, timing
from slack_listener.schedules.schedule import PROMPT_CHARACTERS, Schedule, identify
from slack_listener.settings.schedules import DeclaredSchedule
from slack_listener.threads.request import Request

TIME_ARGUMENTS = ("in_minutes", "at", "cron")


def from_call(
    arguments: Mapping[str, Any], creator: Request, lead: str, zone: str, now: float
) -> tuple[Schedule, int]:
    """Returns it with the time of its first run. `lead` is the first request of the turn."""
    prompt = _checked_prompt(arguments.get("prompt"))
    # Some models fill every argument, and give the unused ones an empty value.
    given = {name: arguments[name] for name in TIME_ARGUMENTS if arguments.get(name)}
    if len(given) != 1:
        raise ValueError("Give exactly one of `in_minutes`, `at` and `cron`.")
    cron = ""
    if "in_minutes" in given:
        next_at = timing.in_minutes(given["in_minutes"], now)
    elif "at" in given:
        next_at = timing.at(str(given["at"]).strip(), zone, now)
    else:
        cron = timing.checked_cron(str(given["cron"]))
        next_at = timing.next_after(cron, zone, now)
    message = creator.message
    schedule = Schedule(
        identify(message.thread, lead, prompt, given), message.channel, prompt, zone, cron,
        message.user, message.thread_ts, lead, set_at=now,
    )  # fmt: skip
    return schedule, next_at


def from_file(
    channel: str, wanted: DeclaredSchedule, users_zone: str, now: float
) -> tuple[Schedule, int]:
    zone = timing.checked_zone(wanted.time_zone or users_zone)
    cron, prompt = timing.checked_cron(wanted.cron), _checked_prompt(wanted.prompt)
    name = declared.id_of(channel, wanted)
    schedule = Schedule(name, channel, prompt, zone, cron, wanted.user, set_at=now)
    return schedule, timing.next_after(cron, zone, now)


def _checked_prompt(prompt: object) -> str:
    if not isinstance(prompt, str) or not prompt.strip():
        raise ValueError("`prompt` must say what to do.")
    if len(prompt) > PROMPT_CHARACTERS:
        raise ValueError(f"`prompt` may have at most {PROMPT_CHARACTERS:,} characters.")
    return prompt.strip()
