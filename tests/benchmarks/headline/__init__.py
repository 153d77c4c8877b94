"""The figures that a person feels, under default settings."""

from tests.benchmarks.headline.answers import calls, cold, scan, warm
from tests.benchmarks.headline.schedule import cron
from tests.benchmarks.headline.threads import threads
from tests.benchmarks.tables import run_parts


def main(arguments):
    return run_parts((cron, scan, warm, cold, calls, threads), arguments)
