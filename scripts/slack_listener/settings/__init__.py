"""Configuration: `load(variables(os.environ))`."""

from slack_listener.settings.definitions import DEFINITIONS, Settings
from slack_listener.settings.load import is_secret, load
from slack_listener.settings.sources import checkout, env_file, variables

__all__ = ["DEFINITIONS", "Settings", "checkout", "env_file", "is_secret", "load", "variables"]
