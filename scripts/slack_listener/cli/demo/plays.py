"""The two demos: all scripted, or the user's own request to the user's own model."""

import math
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.text import Text

from slack_listener.cli.demo import story
from slack_listener.cli.demo.throwaway import throwaway_listener
from slack_listener.cli.demo.transcript import Transcript
from slack_listener.cli.terminal import inert
from slack_listener.simulator import GitHubSimulator, ScriptedModel
from slack_listener.slack import markup

SCRIPTED_TURN_SECONDS = 150
_REAL = "the tick, SQLite, slack_sdk, the OpenHands agent, its commands"


def scripted(console: Console) -> None:
    simulated = "Slack, the model (a script), GitHub, the deployment, and the person who asks"
    _announce(console, f"{_REAL}, git", simulated)
    with ExitStack() as stack:
        model = stack.enter_context(ScriptedModel(story.script))
        hosted = stack.enter_context(TemporaryDirectory(prefix="slack-listener-demo-"))
        github = stack.enter_context(GitHubSimulator(Path(hosted)))
        repository = github.add_repository(story.REPOSITORY, story.FILES)
        settings = {"LLM_NUM_RETRIES": "0", "AGENT_REPOSITORY": repository.address}
        demo = stack.enter_context(throwaway_listener(model.env | github.env | settings))
        transcript = stack.enter_context(closing(Transcript(console, demo.slack.users)))
        for text in (f"<@{demo.slack.bot_user_id}> {story.REQUEST}", story.FOLLOW_UP):
            request = demo.say(text)
            demo.await_answer(request, transcript.show, lambda: "!approve", SCRIPTED_TURN_SECONDS)
        for pull in github.pulls:
            span = f"{pull['base']['ref']}..{pull['head']['ref']}"
            transcript.show_pull(pull, repository.git("log", "--reverse", "--format=%s", span))
    console.print(Text("\nNext: `init` connects this to your own Slack.", "dim"))


def with_model(console: Console, text: str, llm: Mapping[str, str]) -> None:
    _announce(console, f"{_REAL}; the model, {inert(llm['LLM_MODEL'])}", "Slack")
    with (
        throwaway_listener(llm) as demo,
        closing(Transcript(console, demo.slack.users)) as transcript,
    ):
        request = demo.say(f"<@{demo.slack.bot_user_id}> {markup.escape(text)}")
        # The turn has its own time limit, and a person may take any time to decide.
        demo.await_answer(request, transcript.show, lambda: ask_person(console), math.inf)


def _announce(console: Console, real: str, simulated: str) -> None:
    console.print(Text.assemble(("Real: ", "bold green"), f"{real}."))
    console.print(Text.assemble(("Simulated: ", "bold yellow"), f"{simulated}."))


def ask_person(console: Console) -> str:
    """Only a yes approves. With nobody to ask, the action is denied."""
    with suppress(EOFError):
        typed = console.input(Text("\nRun this on your machine? [y/N] "))
        if typed.strip().lower() in ("y", "yes"):
            return "!approve"
    return "!deny"
