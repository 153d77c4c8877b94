"""A listener whose channel has a repository on a simulated GitHub."""

from slack_listener.simulator import Call, steps
from tests.support.listener import run


def commit(name, content="x", folder="repository"):
    """A step that writes a file and commits it."""
    return run(f"(cd {folder} && echo {content} > {name} && git add -A && git commit -m {name})")


def in_checkout(command):
    return run(f"(cd repository && {command})")


def propose(title="Fix it", body="Why.", **more):
    return Call("pull_request", title=title, body=body, **more)


class Conversation:
    """One thread, in which the model takes given steps."""

    def __init__(self, listener):
        self.listener = listener
        self.ts = None

    @property
    def branch(self):
        return f"slack/{self.listener.channel}-{self.ts}"

    def begin(self, *items, user=None):
        """Ask, and leave the running of a tick to the caller."""
        self.listener.model.script = steps(*items, "Done.")
        if self.ts:
            self.listener.reply(self.ts, "go on", user=user)
        else:
            self.ts = self.listener.ask("fix it", user=user)

    def turn(self, *items, user=None, **settings):
        """Returns what the last step told the model."""
        self.begin(*items, user=user)
        self.listener.tick(**settings)
        assert self.listener.answers(self.ts)[-1] == "Done."
        return self.listener.model.prompts[-1].results[-1]
