"""What a card shows. Streams and placeholders are two ways to draw this one state."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from slack_listener.agent.events import Call, Completed, Event, HostTried, Retrying, Started
from slack_listener.cards.titles import Title, is_search
from slack_listener.slack import markup
from slack_listener.threads.thread import Task, Turn

WORKING, RETRYING = "Working on it", "The model did not answer. Trying again"
SO_FAR = "So far"  # It stays true however the turn goes on, or if it never does.
RUNNING, COMPLETE, ERROR = "in_progress", "complete", "error"
CARRIED_TASKS = 8  # So many are shown again on a card that takes another's place.

_SIGNS = {RUNNING: "⏳", COMPLETE: "✓", ERROR: "✗"}


class Card(NamedTuple):
    title: str = WORKING
    tasks: tuple[Task, ...] = ()
    ended: bool = False
    earlier: int = 0  # The turn took this many steps before those in `tasks`.
    goes_on: bool = False  # It has ended, but its turn has not.

    @property
    def steps(self) -> int:
        return self.earlier + len(self.tasks)


def carry_on(turn: Turn) -> Card:
    return Card(tasks=_cut_short(turn.last_tasks), earlier=turn.steps - len(turn.last_tasks))


def advance(card: Card, event: Event, describe: Callable[[Call], Title]) -> Card:
    if isinstance(event, Retrying):
        return card._replace(title=RETRYING)
    # A program in the background may try a host while the model is still silent.
    if card.title == RETRYING and not isinstance(event, HostTried):
        card = card._replace(title=WORKING)
    if isinstance(event, Started) and event.call.tool not in ("think", "finish"):
        return _with_started(card, event.call, describe(event.call))
    return _with_completed(card, event) if isinstance(event, Completed) else card


def _with_started(card: Card, call: Call, title: Title) -> Card:
    task = Task(call.id, title.text, RUNNING, title.detail, is_search(call))
    # An agent-server reports again a step that was running when the last session ended.
    others = (each for each in card.tasks[-CARRIED_TASKS:] if each.id != task.id)
    return card._replace(tasks=(*card.tasks[:-CARRIED_TASKS], *others, task))


def _with_completed(card: Card, event: Completed) -> Card:
    for at in reversed(range(len(card.tasks))):  # It is nearly always the last.
        task = card.tasks[at]
        if task.id == event.call_id:
            found_nothing = task.is_search and event.exit_code == 1
            done = replace(task, status=ERROR if event.failed and not found_nothing else COMPLETE)
            return card._replace(tasks=(*card.tasks[:at], done, *card.tasks[at + 1 :]))
    return card


def end(card: Card, title: str, *, goes_on: bool = False) -> Card:
    return card._replace(title=title, tasks=_cut_short(card.tasks), ended=True, goes_on=goes_on)


def tasks_from(card: Card, first: int) -> tuple[Task, ...]:
    """The tasks from `first` on, under one line for those before."""
    count = card.earlier + first
    earlier = Task("earlier", f"{count} earlier step{'' if count == 1 else 's'}", COMPLETE)
    return (earlier, *card.tasks[first:]) if count else card.tasks


def as_text(card: Card, shown: int = 5) -> str:
    lines = [
        f"- {_SIGNS[each.status]} "
        + " · ".join(map(markup.code, filter(None, (each.title, each.detail))))
        for each in tasks_from(card, max(0, len(card.tasks) - shown))
    ]
    return "\n".join([f"**{card.title}**", *lines])


def _cut_short(tasks: tuple[Task, ...]) -> tuple[Task, ...]:
    """A task that never reported back was cut short."""
    return tuple(replace(each, status=ERROR) if each.status == RUNNING else each for each in tasks)
