"""What a session gives its server, which may have forgotten it: the policy, secrets and model."""

from slack_listener.agent.interface import Job, Policy
from slack_listener.agent.server.remote import Remote


class Equipment:
    def __init__(self, remote: Remote, job: Job, policy: Policy) -> None:
        self.last_level = ""  # This is the last policy that the server was asked to follow.
        self.has_model = False
        self._remote = remote
        self._job = job
        self._policy = policy
        self._analyzer_level = ""  # The server has the secrets, and the analyzer for this policy.

    def set_level(self, level: str) -> None:
        """Have the server follow the policy of this name. It returns once no tool is running."""
        self.last_level = level
        own_level = self._policy.name  # It changes when the rest of a turn is approved.
        if self._analyzer_level != own_level:
            self._remote.equip(self._policy, self._job.secrets)
            self._analyzer_level = own_level
        self._remote.set_policy(level)

    def set_model(self) -> None:
        self._remote.set_model(self._job.llm)
        self.has_model = True

    def note_restart(self) -> None:
        """Without OH_SECRET_KEY, a server that restarts forgets every key."""
        self._analyzer_level, self.has_model = "", False
