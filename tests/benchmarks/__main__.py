"""run.sh bench [headline | budget | scale | soak]

headline  the figures that a person feels, beside a plain serial poller (the default)
budget    500 channels and 1,000 open threads under Slack's rate limits
scale     every verb, the history tool, cards, stores and back ends, at two sizes
soak      1,000 requests under kills and faults; see `run.sh bench soak --help`

Slack and the model are simulated. Use a machine that is otherwise idle.
"""

import sys
from importlib import import_module

if __name__ == "__main__":
    name, *arguments = sys.argv[1:] or ["headline"]
    if name not in ("headline", "budget", "scale", "soak"):
        sys.exit(__doc__)
    sys.exit(import_module(f"tests.benchmarks.{name}").main(arguments))
