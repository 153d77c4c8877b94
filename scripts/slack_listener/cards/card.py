"""What a card shows. Streams and placeholders are two ways to draw this one state."""

from collections.abc import Callable
from pathlib import PurePosixPath
from typing import NamedTuple

from slack_listener.agent.events import Call, Completed, Event, Retrying, Started
from slack_listener.slack import markup

TITLE_CHARACTERS = 70
WORKING, RETRYING = "Working on it", "The model did not answer. Trying again"
RUNNING, COMPLETE, ERROR = "in_progress", "complete", "error"

_EDITOR_VERBS = {"view": "Read", "create": "Create", "undo_edit": "Undo an edit of"}
_SIGNS = {RUNNING: "⏳", COMPLETE: "✓", ERROR: "✗"}


class Task(NamedTuple):
    id: str
    title: str
    status: str


class Card(NamedTuple):
    title: str = WORKING
    tasks: tuple[Task, ...] = ()
    ended: bool = False


def advance(card: Card, event: Event, describe: Callable[[Call], str]) -> Card:
    """`describe` gives a call's title."""
    if isinstance(event, Retrying):
        return card._replace(title=RETRYING)
    card = card._replace(title=WORKING) if card.title == RETRYING else card
    if isinstance(event, Started) and event.call.tool not in ("think", "finish"):
        task = Task(event.call.id, describe(event.call), RUNNING)
        return card._replace(tasks=(*card.tasks, task))
    if isinstance(event, Completed):
        status = ERROR if event.failed else COMPLETE
        for at in reversed(range(len(card.tasks))):  # It is nearly always the last.
            if card.tasks[at].id == event.call_id:
                done = card.tasks[at]._replace(status=status)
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


def title_of(call: Call, work_folder: str, mask: Callable[[str], str], own_title: str = "") -> str:
    """`own_title` is what a tool that the tick serves says of the call."""
    command, path = (str(call.arguments.get(name, "")) for name in ("command", "path"))
    if call.tool == "terminal":
        line = command.removeprefix(f"cd {work_folder} && ")
        is_input = call.arguments.get("is_input")  # Input may be a password, so it is never shown.
        title = "Continue the command" if is_input or not line.strip() else f"Run {line}"
    elif call.tool == "file_editor":
        title = f"{_EDITOR_VERBS.get(command, 'Edit')} {PurePosixPath(path)}"
    else:
        title = own_title or f"Use {call.tool}"
    # It is masked before it is cut, or half a secret would show.
    title = mask(title).replace(f"{work_folder}/", "").replace(work_folder, ".")
    title = " ".join(title.strip().partition("\n")[0].split())
    if len(title) > TITLE_CHARACTERS:
        title = title[: TITLE_CHARACTERS - 1] + "…"
    return markup.inert(title)
