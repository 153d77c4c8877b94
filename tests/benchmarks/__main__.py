"""run.sh bench [NAME [PART ...]]

headline  the figures that a person feels (the default): cron scan warm cold calls threads
hermes    beside Hermes, which it installs apart, in $HERMES_VENV: first warm tls work kill
stress    waiting behind a flood, and after a kill: flood kill
agent     the agent process: memory for each turn, the first command and one step
checkout  a new thread's first command, in a real project that pip downloads
scale     at two sizes: verbs busy_channel pure_parts kv_and_server other_verbs
budget    500 channels and 1,000 open threads under Slack's rate limits, for so many minutes
fix       a scripted 25-step fix to a real project, to one pull request; it needs pip and an index
records   `audit` and `usage` on a year of turns: sqlite kv
soak      1,000 requests under kills and faults; see `run.sh bench soak --help`
endurance one `listen` for an hour of mixed work; see `run.sh bench endurance --help`

Slack and the model are simulated. Use a Linux machine that is otherwise idle.
"""

import sys
from importlib import import_module

NAMES = [
    *("headline", "hermes", "stress", "agent", "checkout", "scale", "budget", "fix"),
    *("records", "soak", "endurance"),
]

if __name__ == "__main__":
    name, *arguments = sys.argv[1:] or ["headline"]
    if name not in NAMES:
        sys.exit(__doc__)
    sys.exit(import_module(f"tests.benchmarks.{name}").main(arguments))
