"""A simulated thread, drawn in the terminal as it grows."""

import re
from collections.abc import Mapping
from typing import Any

from rich.console import Console, RenderableType
from rich.live import Live
from rich.markdown import Markdown
from rich.padding import Padding
from rich.text import Text

from slack_listener.cli.terminal import inert
from slack_listener.slack import markup

_SIGNS = {"in_progress": ("…", "yellow"), "complete": ("✓", "green"), "error": ("✗", "red")}

type Json = dict[str, Any]


class Transcript:
    def __init__(self, console: Console, users: Mapping[str, Json]) -> None:
        self._console = console
        self._users = users
        self._printed: dict[str, str] = {}  # The text of each finished message, by ts.
        self._speaker = ""
        self._card: list[Text] = []
        self._live: Live | None = None

    def show(self, thread: list[Json]) -> None:
        for message in thread:
            ts, text = message["ts"], message["text"]
            if ts in self._printed:
                if text != self._printed[ts]:  # An approval's last line becomes its verdict.
                    self._introduce(message["user"])
                    self._print(self._markdown(text.rpartition("\n")[2]))
            else:
                self._introduce(message["user"])
                if "streaming_state" not in message:
                    self.close()  # A card without steps is deleted, so it never closes.
                    self._print_message(message)
                elif not self._draw_card(message):
                    return  # What follows waits for the card to close.
            self._printed[ts] = text

    def show_pull(self, pull: Json, subjects: str) -> None:
        """`subjects` has a line for each commit. Links are left out, as they lead nowhere."""
        kind = "Draft pull request" if pull["draft"] else "Pull request"
        self._console.print(Text("\nOn GitHub", "bold green"))
        self._print(Text(inert(f"{kind} #{pull['number']}: {pull['title']}"), "bold"))
        body = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", pull["body"])
        self._print(self._markdown(" ".join(body.split())))
        for subject in subjects.splitlines():
            self._print(Text(inert(f"commit: {subject}"), "dim"))

    def close(self) -> None:
        if self._live:
            self._live.stop()
        self._card, self._live = [], None

    def _introduce(self, user: str) -> None:
        if user != self._speaker:
            self._speaker = user
            colour = "magenta" if self._users[user]["is_bot"] else "cyan"
            self._console.print(Text(f"\n{self._name(user)}", f"bold {colour}"))

    def _print_message(self, message: Json) -> None:
        if not self._users[message["user"]]["is_bot"]:
            self._print(Text(inert(markup.readable(message["text"], self._name))))
        elif message["text"]:
            self._print(self._markdown(message["text"]))
        for file in message.get("files", ()):
            self._print(Text(inert(f"[file: {file['name']}, {file['size']:,} bytes]"), "dim"))

    def _draw_card(self, message: Json) -> bool:
        """Redrawn in place on a terminal; elsewhere, a line a change. True once it has closed."""
        lines = _card_lines(message["blocks"][0])
        if not self._console.is_interactive:
            for line in (each for each in [*lines[1:], lines[0]] if each not in self._card):
                self._print(line)
        elif lines != self._card:
            self._live = self._live or Live(
                console=self._console, auto_refresh=False, transient=True
            )
            self._live.start()
            self._live.update(_indented(Text("\n").join(lines)), refresh=True)
        self._card = lines
        has_closed = message["streaming_state"] == "completed"
        if has_closed:
            self.close()
            if self._console.is_interactive:
                self._print(Text("\n").join(lines))
        return bool(has_closed)

    def _markdown(self, text: str) -> Markdown:
        for user in markup.mentions(text):
            text = text.replace(f"<@{user}>", f"@{self._name(user)}")
        return Markdown(inert(text), hyperlinks=False)

    def _name(self, user: str) -> str:
        return str(self._users.get(user, {}).get("name", user))

    def _print(self, content: RenderableType) -> None:
        self._console.print(_indented(content))


def _card_lines(plan: Json) -> list[Text]:
    bar = ("┃ ", "blue")
    tasks = (
        Text.assemble(bar, _SIGNS[task["status"]], " ", inert(task["title"]))
        for task in plan["tasks"]
    )
    return [Text.assemble(bar, (inert(plan["title"]), "bold")), *tasks]


def _indented(content: RenderableType) -> Padding:
    return Padding.indent(content, 2)
