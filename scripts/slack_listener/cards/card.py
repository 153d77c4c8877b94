"""What a card shows. Streams and placeholders are two ways to draw this one state."""

from collections.abc import Callable
from pathlib import PurePosixPath
from typing import NamedTuple

from slack_listener.agent.events import Call, Completed, Event, Started
from slack_listener.slack import markup

TITLE_CHARACTERS = 70
RUNNING, COMPLETE, ERROR = "in_progress", "complete", "error"

_EDITOR_VERBS = {"view": "Read", "create": "Create", "undo_edit": "Undo an edit of"}
_SLACK_TITLES = {
    "list_channels": "List Slack channels",
    "fetch_history": "Read Slack history",
    "fetch_thread": "Read a Slack thread",
    "find_messages": "Search Slack history",
}
_SIGNS = {RUNNING: "⏳", COMPLETE: "✓", ERROR: "✗"}


class Task(NamedTuple):
    id: str
    title: str
    status: str


class Card(NamedTuple):
    title: str = "Working on it"
    tasks: tuple[Task, ...] = ()
    ended: bool = False


def advance(card: Card, event: Event, work_folder: str, mask: Callable[[str], str]) -> Card:
    if isinstance(event, Started) and event.call.tool not in ("think", "finish"):
        task = Task(event.call.id, _title(event.call, work_folder, mask), RUNNING)
        return card._replace(tasks=(*card.tasks, task))
    if isinstance(event, Completed):
        status = ERROR if event.failed else COMPLETE
        for at in reversed(range(len(card.tasks))):  # It is nearly always the last.
            if (task := card.tasks[at]).id == event.call_id:
                done = task._replace(status=status)
                return card._replace(tasks=(*card.tasks[:at], done, *card.tasks[at + 1 :]))
    return card


def end(card: Card, title: str) -> Card:
    """A task that never reported back was cut short."""
    tasks = (each._replace(status=ERROR) if each.status == RUNNING else each for each in card.tasks)
    return Card(title, tuple(tasks), ended=True)


def tasks_from(card: Card, first: int) -> tuple[Task, ...]:
    """The tasks from `first` on, under one line for those before."""
    earlier = Task("earlier", f"{first} earlier step{'' if first == 1 else 's'}", COMPLETE)
    return (earlier, *card.tasks[first:]) if first else card.tasks


def as_text(card: Card, shown: int = 5) -> str:
    tasks = tasks_from(card, max(0, len(card.tasks) - shown))
    lines = [f"- {_SIGNS[each.status]} {markup.code(each.title)}" for each in tasks]
    return "\n".join([f"**{card.title}**", *lines])


def _title(call: Call, work_folder: str, mask: Callable[[str], str]) -> str:
    command, path = (str(call.arguments.get(name, "")) for name in ("command", "path"))
    if call.tool == "terminal":
        line = command.removeprefix(f"cd {work_folder} && ")
        is_input = call.arguments.get("is_input")  # It may be a password.
        title = "Continue the command" if is_input or not line.strip() else f"Run {line}"
    elif call.tool == "file_editor":
        title = f"{_EDITOR_VERBS.get(command, 'Edit')} {PurePosixPath(path)}"
    elif call.tool == "slack":
        title = _SLACK_TITLES.get(str(call.arguments.get("action")), "Read Slack")
    else:
        title = f"Use {call.tool}"
    # Masked before it is cut, or half a secret would show.
    title = mask(title).replace(f"{work_folder}/", "").replace(work_folder, ".")
    title = " ".join(title.strip().partition("\n")[0].split())
    if len(title) > TITLE_CHARACTERS:
        title = title[: TITLE_CHARACTERS - 1] + "…"
    return markup.inert(title)
