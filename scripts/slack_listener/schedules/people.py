"""What Slack says of the person that a schedule runs as."""

from slack_listener.schedules import wording
from slack_listener.schedules.schedule import Schedule
from slack_listener.schedules.store import Schedules
from slack_listener.slack.directory import Directory


def zone_of(user: str, directory: Directory) -> str:
    zone = directory.time_zone(user) if user else None
    return zone.key if zone else "UTC"


def name_of(schedule: Schedule, directory: Directory) -> str:
    """It is not a mention, which would notify them of every run."""
    return directory.names([schedule.user]).get(schedule.user, schedule.user)


def listing(store: Schedules, channel: str, directory: Directory) -> str:
    found = store.in_channel(channel)
    lines = [wording.listed(each, progress, name_of(each, directory)) for each, progress in found]
    return "\n".join(lines) or wording.NONE
