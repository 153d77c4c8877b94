"""Write the generated pages: `run.sh docs [settings] [demo]`."""

import io
import re
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path

from slack_listener.settings import DEFINITIONS, Settings

ROOT = Path(__file__).resolve().parents[1]
DEFAULTS = {each.name: each.default for each in fields(Settings)}
ESSENTIAL = ("bot_token", "channel_ids", "model")

# Each section starts at this setting, in the order of their definitions.
SECTIONS = {
    "bot_token": "Slack",
    "scope": "Finding requests",
    "reply_mode": "Answering",
    "thread_context": "What the agent sees",
    "model": "The agent",
    "repositories": "Repositories",
    "approval": "Approvals and budgets",
    "state_dir": "Running",
}

INTRODUCTION = """\
# Settings

<!-- Written by `run.sh docs` from scripts/slack_listener/settings/definitions.py. -->

Settings are environment variables, or lines in a `.env` file. The environment wins, and a blank
value is no value. A bad value stops a tick with an error that names it.

| Installed as | The `.env` file is |
|---|---|
| A checkout | Beside `run.sh` |
| A wheel | `~/.config/slack-listener/.env`, following `XDG_CONFIG_HOME` |
| Either | Wherever `SLACK_LISTENER_ENV_FILE` says |

Relative paths start at that file's folder. Lists are comma-separated. A tick reads its settings
when it starts, and makes way within seconds when a settings file or the program changes. Restart
`listen`. After a change, run `doctor`: some settings need another Slack scope.

A file, like a single variable, may hold 1 MB of UTF-8, and TOML or JSON may be nested 32 deep. An
error lists the first 50 problems.

## By channel

Set `SLACK_LISTENER_CONFIG=channels.toml`, and give each channel that differs a table. Its keys are
those in the column *By channel* below.

```toml
[channels.ops]                # by name
phrases = ["@triage"]
approval = "always"
instructions = "Answer with the runbook's step numbers."

[channels.C012AB3CD]          # by id, which wins over a table by name
trigger = "all"
daily_budget_usd = 20
```

A key replaces the general value, lists included. A table does not add its channel to those that
are read: `SLACK_CHANNEL_SCOPE` and `SLACK_CHANNEL_IDS` decide that. A table by name stays with the
channel that first had that name, and a table that matches no channel is an error."""


def settings_files() -> dict[str, str]:
    """Their content, by path."""
    return {
        "docs/settings.md": "\n".join(_reference()) + "\n",
        ".env.example": "\n".join(_example()) + "\n",
    }


def _reference() -> Iterator[str]:
    yield INTRODUCTION
    for name, each in DEFINITIONS.items():
        if name in SECTIONS:
            yield f"\n## {SECTIONS[name]}\n"
            yield "| Variable | Default | By channel | Meaning |\n|---|---|---|---|"
        cells = (each.variable, _default(name), name if each.per_channel else "")
        yield f"| {' | '.join(cell and f'`{cell}`' for cell in cells)} | {each.meaning} |"


def _example() -> Iterator[str]:
    yield "# Copy to .env, then chmod 600 it; or let `run.sh init` write it. See docs/settings.md."
    yield "# A line that is commented out shows its default. Written by `run.sh docs`."
    for name, each in DEFINITIONS.items():
        if name in SECTIONS:
            yield f"\n## {SECTIONS[name]}"
        yield ""
        yield textwrap.fill(each.meaning, 100, initial_indent="# ", subsequent_indent="# ")
        yield f"{'' if name in ESSENTIAL else '#'}{each.variable}={_default(name)}"
        if name == "model":
            yield "LLM_API_KEY="


def _default(name: str) -> str:
    match default := DEFAULTS[name]:
        case None:
            return ""
        case bool():
            return str(default).lower()
        case tuple():
            return ",".join(default)
    return str(default)


def demo_files() -> dict[str, str]:
    """A picture of one real run."""
    from rich.console import Console
    from rich.terminal_theme import MONOKAI

    from slack_listener.cli.demo import plays

    # Interactive but not a terminal: each card is recorded once, as it ended.
    console = Console(file=io.StringIO(), record=True, width=100, force_interactive=True)
    plays.scripted(console)
    svg = console.export_svg(title="./run.sh demo", theme=MONOKAI, unique_id="demo")
    # The reader's own monospace font stands in for the one that rich would fetch.
    svg = re.sub(r"\s*@font-face \{.*?\}|\s*<!--.*?-->", "", svg, flags=re.DOTALL)
    fonts = "ui-monospace, Menlo, Consolas, DejaVu Sans Mono"
    return {"docs/demo.svg": svg.replace("Fira Code", fonts)}


def main() -> None:
    makers = {"settings": settings_files, "demo": demo_files}
    if not set(wanted := sys.argv[1:] or ["settings"]) <= makers.keys():
        sys.exit(__doc__)
    for name in wanted:
        for path, content in makers[name]().items():
            (ROOT / path).write_text(content, encoding="utf-8")
            print(f"Wrote {path}")


if __name__ == "__main__":
    main()
