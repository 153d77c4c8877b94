"""Making a change to a channel's memory, for a command or for the agent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from slack_listener.audit.entry import Kind
from slack_listener.memory import rules, wording
from slack_listener.memory.rules import Author, Change, Declined, Memory
from slack_listener.memory.storage import MemoryStorage
from slack_listener.slack.workspace import Workspace
from slack_listener.threads.ledger import Ledger
from slack_listener.threads.request import Request


@dataclass
class Editor:
    """Each change returns its announcement, or raises `Declined`."""

    requests: Sequence[Request]  # This is one command, or all the requests of a turn.
    ledger: Ledger
    slack: Workspace
    mask: Callable[[str], str]
    now: float
    # The agent's changes are announced through this. A command's answer is its own announcement.
    say: Callable[[str, str], None] | None = None

    def __post_init__(self) -> None:
        self._storage = MemoryStorage(self.ledger.records, self.requests[0].message.channel)

    def read(self) -> Memory:
        return self._storage.publish()

    def remember(self, raw: str) -> str:
        author = self._author()
        text = rules.note_text(raw, self.mask)
        return self._apply(author, lambda memory: rules.remember(memory, text, author))

    def forget(self, number: int) -> str:
        author = self._author()
        return self._apply(author, lambda memory: rules.forget(memory, number, author))

    def recover(self) -> None:
        """Finish the changes that a crash or a fault may have cut short."""
        memory = self.read()
        for change in memory.changes_for(self.requests[0].id):
            self._announce(change, memory)

    def _author(self) -> Author:
        """The agent may be acting on any request of its turn, so every one must qualify."""
        is_agent, directory = self.say is not None, self.slack.directory
        if not all(rules.may_write(x, directory.standing(x.message)) for x in self.requests):
            raise Declined(wording.NOT_IN_THIS_TURN if is_agent else wording.ONLY_MEMBERS)
        messages = [each.message for each in self.requests]
        names = self.slack.names_in(messages)
        askers = dict.fromkeys(names.get(each.user, each.user) for each in messages)
        at = max(self.now, *(each.at for each in messages))
        return Author(messages[0].user, " and ".join(askers), self.requests[0].id, at, is_agent)

    def _apply(self, author: Author, transition: Callable[[Memory], Memory]) -> str:
        def once(memory: Memory) -> Memory:
            is_repeated_command = not author.is_agent and memory.changes_for(author.request)
            return memory if is_repeated_command else transition(memory)

        before, after = self._storage.commit(once)
        change = after.changes_for(author.request)[-1]
        try:
            return self._announce(change, before if change.is_removal else after)
        finally:
            self._storage.publish()

    def _announce(self, change: Change, holding_note: Memory) -> str:
        """Tell the thread and the audit trail. It is safe to repeat."""
        note, name = holding_note.note(change.number), f"memory{change.version}"
        announcement = wording.announcement(change, note)
        if self.say:
            self.say(name, announcement)
        thread, detail = self.requests[0].message.thread, wording.for_audit(change, note)
        self.ledger.audit.record(change.user, thread, Kind.MEMORY, detail, once=name)
        return announcement
