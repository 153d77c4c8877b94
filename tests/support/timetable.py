"""Setting schedules through the model, and making them due."""

from slack_listener.schedules.store import Schedules
from slack_listener.simulator import Call
from tests.support.listener import marker


class Timetable:
    """A listener's schedules, as a test sets and watches them."""

    def __init__(self, listener):
        self._listener, self._slack = listener, listener.slack

    def script(self, run="Checked.", **arguments):
        """The model calls the tool when asked, and answers `run` when a schedule calls."""

        def script(prompt):
            if "Scheduled run" in prompt.last_user:
                return run(prompt) if callable(run) else run
            return (
                "Set." if prompt.results else Call("schedule", **{"action": "create"} | arguments)
            )

        self._listener.model.script = script

    def set(self, run="Checked.", *, user=None, channel=None, **arguments):
        """Returns the thread in which it was set."""
        listener = self._listener
        self.script(run, **{"prompt": "look at the deploy"} | arguments)
        ts = listener.ask("later, please", user=user, channel=channel)
        listener.tick()
        if listener.record(ts, channel).approval:
            listener.reply(ts, "!approve", user=user, channel=channel)
            listener.tick()
        return ts

    def stored(self, channel=None):
        store = Schedules(self._listener.ledger.records)
        return store.in_channel(channel or self._listener.channel)

    def wait_until_due(self, late_seconds=1):
        soonest = min(progress.next_at for _, progress in self.stored())
        self._slack.clock_offset_seconds += soonest - self._slack.now() + late_seconds

    def run_next(self):
        self.wait_until_due()
        return self._listener.tick()

    def posts(self, channel=None):
        """Those that open a run, or say that a schedule has ended."""
        messages = self._slack.channels[channel or self._listener.channel].messages.values()
        found = (each for each in messages if marker(each).startswith("schedule:"))
        return sorted(found, key=lambda each: float(each["ts"]))

    def runs(self):
        """The answers in the thread of each recurring run."""
        return [self._listener.answers(each["ts"]) for each in self.posts()]
