"""Configuration: `load(variables(os.environ))`."""

from slack_listener.settings.definitions import DEFINITIONS, Settings
from slack_listener.settings.load import NEEDED_TO_ANSWER, is_secret, load, load_without_secrets
from slack_listener.settings.sources import checkout, env_file, variables

__all__ = [
    "DEFINITIONS",
    "NEEDED_TO_ANSWER",
    "Settings",
    "checkout",
    "env_file",
    "is_secret",
    "load",
    "load_without_secrets",
    "variables",
]
