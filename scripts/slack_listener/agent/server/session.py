"""Following a turn on its server, and moving it on whenever the server stops.

A session keeps nothing that it cannot read back, so a later one carries on from any point. It
writes only to a conversation at rest, and one thing at a time with a fresh look in between,
because a run executes whatever is pending and a message must not come between a call and its
result.
"""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from slack_listener import background
from slack_listener.agent import answers, events, pending
from slack_listener.agent.checkout.repositories import CheckoutFailed
from slack_listener.agent.events import Call, Cause, Ending, Event
from slack_listener.agent.interface import Job, Note, Policy
from slack_listener.agent.server import definitions, tick_tools
from slack_listener.agent.server.checkout import ServerCheckout
from slack_listener.agent.server.equipment import Equipment
from slack_listener.agent.server.files import ServerFolder
from slack_listener.agent.server.follower import LOOK_SECONDS, SLOWEST_LOOK_SECONDS, Follower
from slack_listener.agent.server.progress import Progress
from slack_listener.agent.server.remote import Remote
from slack_listener.agent.server.reports import Reports
from slack_listener.errors import SetupError, Unavailable

ASK_AGAIN = Note(
    "",
    "Now give your answer to the latest Slack request. It is posted in Slack, so leave out "
    "anything that was said to you elsewhere.",
)


class ServerSession:
    def __init__(
        self,
        job: Job,
        policy: Policy,
        remote: Remote,
        folder: ServerFolder,
        checkout: ServerCheckout,
        report: Callable[[Event], None],
    ) -> None:
        self._job = job
        self._remote = remote
        self._folder = folder
        self._checkout = checkout
        self._reports = Reports(report, job.allowance)
        self._progress = Progress(job.lead)
        self._notes = deque(job.notes)
        self._policy = policy
        self._follower = Follower(remote, self._progress, self._reports, job.verdict)
        self._equipment = Equipment(remote, job, policy)
        self._wants_pause = self._reports.is_allowance_spent
        self._replies: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._is_serving = False
        self._wants_hand_over = False
        self._detached = threading.Event()
        self._writing = threading.RLock()
        background.start("server session", self._run, on_failure=self._fail)

    def say(self, note: Note) -> None:
        self._notes.append(note)

    def reply(self, text: str) -> None:
        self._replies.put(text)

    def pause(self) -> None:
        self._wants_pause = True

    def hand_over(self) -> None:
        with self._writing:
            self._wants_hand_over = True
            if not self._is_serving:  # Otherwise the result of a call would be lost.
                self._end(events.Paused())

    def close(self) -> None:
        with self._writing:  # A run that began after a `cancel` would go unwatched.
            self._detached.set()
        self._replies.put("")
        self._checkout.close()

    def _end(self, ending: Ending) -> None:
        with self._writing:
            if not self._detached.is_set():
                self._detached.set()
                self._reports.tell(ending)

    def _run(self) -> None:
        self._open()
        self._end(self._follow())

    def _fail(self, error: Exception) -> None:
        if isinstance(error, CheckoutFailed):
            self._end(events.Failed(Cause.REPOSITORY, str(error)))
        elif isinstance(error, SetupError | OSError | ValueError):
            self._end(events.Failed(Cause.SETUP, str(error)))
        else:
            self._end(events.Died(repr(error)))

    def _open(self) -> None:
        is_new = not self._remote.exists()
        job = self._checkout.make_ready(is_new_conversation=is_new)
        if is_new:
            skills = self._folder.install_skills(job.skills)
            definition = definitions.conversation(job, self._folder.paths, skills)
            while not (self._detached.is_set() or self._remote.create(definition)):
                self._detached.wait(SLOWEST_LOOK_SECONDS)
        if self._job.mcp_servers and not self._detached.is_set():
            self._progress.mcp_servers = self._remote.mcp_servers()

    def _follow(self) -> Ending:
        progress = self._progress
        while not (self._detached.is_set() or self._wants_hand_over):
            self._read()
            if progress.answer is not None:
                return self._answered(progress.answer)
            if progress.dead_end:
                self._remote.interrupt()
                return progress.dead_end
            if self._follower.is_running():
                self._watch()
                continue
            ending = self._move_on()
            if ending:
                return ending
        return events.Paused()

    def _read(self) -> bool:
        """Returns whether anything has happened."""
        has_news = self._follower.read()
        while self._notes and self._notes[0].request in self._progress.heard:
            self._notes.popleft()
        if self._reports.is_allowance_spent:
            self.pause()
        return has_news

    def _answered(self, text: str) -> Ending:
        # The server saves a step's cost as the step ends, a moment after its reply.
        if self._progress.status == "running":
            self._detached.wait(LOOK_SECONDS)
            self._read()
        text = answers.without_reasoning(text)
        # A server does not say why a reply ended, but one that used every allowed token was cut.
        is_cut = self._remote.last_reply_tokens() >= definitions.output_limit(self._job.llm)
        return events.Answered(answers.marked_as_cut(text) if is_cut else text)

    def _watch(self) -> None:
        progress, calls = self._progress, self._progress.pending
        if progress.is_in_turn and progress.status == "running":
            if progress.is_released or not self._policy.asks(calls):
                for call in calls:
                    self._reports.tell(events.Started(call))
            self._restrain()
        self._detached.wait(self._follower.look_seconds)

    def _restrain(self) -> None:
        """Keep the running agent to its policy, or bring it to rest without cutting a tool short.

        Once the server has taken `always`, no tool is running and none can start.
        """
        wants_rest = bool(self._notes) or self._wants_pause
        level = "always" if wants_rest else self._policy.name
        # A call that waits for a tool ties up one of the server's threads, so it is made once.
        if level == self._equipment.last_level and (self._progress.pending or not wants_rest):
            return
        with suppress(Unavailable):
            self._equipment.set_level(level)
            with self._writing:
                if wants_rest and not self._detached.is_set():
                    self._remote.interrupt()

    def _move_on(self) -> Ending | None:
        """The conversation seems to be at rest. Make sure, then do the one next thing."""
        has_bare_error = self._progress.status == "error" and not self._progress.failure
        if self._follower.was_cut_off or has_bare_error:
            self._equipment.note_restart()
        self._equipment.set_level(self._policy.name)
        if self._read():
            return None
        with self._writing:
            if self._detached.is_set():
                return None
            calls = self._progress.pending
            ending = self._settle(calls) if calls else self._continue()
        if self._is_serving:
            self._serve(calls)
        return ending

    def _settle(self, calls: tuple[Call, ...]) -> Ending | None:
        progress = self._progress
        is_for_tick = bool(progress.pending_for_tick)
        if is_for_tick and not progress.is_ours:
            self._decline(tick_tools.ONLY_FOR_SLACK)
            return None
        was_let_through = progress.is_released or progress.status != "waiting_for_confirmation"
        was_served = is_for_tick and self._folder.was_served(pending.action_id(calls))
        fate = pending.settle(
            calls,
            self._job.verdict,
            may_have_run=was_let_through or was_served,
            has_new_message=bool(self._notes),
            needs_approval=self._policy.asks(calls),
        )
        if isinstance(fate, pending.Decline):
            self._decline(fate.reason)
        elif fate is pending.Proceed.RUN:
            # An approval is used up by now, so its action runs even if a pause is wanted.
            if self._wants_pause and not pending.is_about(self._job.verdict, calls):
                return events.Paused()
            if is_for_tick:
                self._is_serving = True
            else:
                self._follower.start_run()
        elif progress.is_ours:
            return events.Waiting(calls)
        else:  # It is for the person in the web interface to see and decide.
            time.sleep(SLOWEST_LOOK_SECONDS)
        return None

    def _serve(self, calls: tuple[Call, ...]) -> None:
        """Have the tick serve its calls of this action. It takes time, so no lock is held."""
        self._folder.mark_served(pending.action_id(calls))
        served, results = self._progress.pending_for_tick, []
        for call in served:
            self._reports.tell(events.Started(call))
            self._reports.tell(events.Query(call.tool, call.arguments))
            results.append((call, self._replies.get()))
            if self._detached.is_set():
                return
            self._reports.tell(events.Completed(call.id, failed=False))
        self._read()
        with self._writing:
            # A message from the web interface may have moved the conversation on.
            if self._progress.pending == calls and not self._detached.is_set():
                unserved = [each for each in calls if each not in served]
                self._decline(tick_tools.report(results, unserved))
        self._is_serving = False

    def _decline(self, reason: str) -> None:
        if reason == pending.OUTCOME_UNKNOWN:
            self._reports.tell(events.Interrupted())
        self._remote.rebuild_view(self._progress.head_id)  # A crash leaves the head behind.
        self._remote.decline(reason)

    def _continue(self) -> Ending | None:
        progress = self._progress
        if progress.is_in_turn and progress.failure:
            if not self._may_be_from_a_reload(progress.failure):
                return progress.failure
            if self._follower.has_started_run:
                self._equipment.set_model()
        if self._wants_pause:
            return events.Paused()
        if self._notes or progress.is_replied or not progress.is_ours:
            self._remote.send(self._notes[0] if self._notes else ASK_AGAIN)
            self._equipment.set_model()
        else:
            self._remote.rebuild_view(progress.head_id)
            if not self._read():
                self._follower.start_run()
        return None

    def _may_be_from_a_reload(self, failure: events.Failed) -> bool:
        """Such a failure gets one more try.

        A reloaded conversation may have lost the model's key, and sends an approved action's result
        without its call. The server's API offers no way to mend either before the model objects.
        """
        is_refused = failure.cause in (Cause.MODEL_REFUSED, Cause.CONVERSATION_REFUSED)
        is_unpaired = self._progress.is_unproven and is_refused
        return is_unpaired or not (self._equipment.has_model or failure.cause is Cause.STUCK)
