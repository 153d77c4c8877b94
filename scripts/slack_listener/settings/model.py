"""The LLM_* variables, and the providers' own credentials, checked without loading the SDK."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

from slack_listener.settings import limits, values

PREFIX = "LLM_"

# By the start of a model's name: the variables that its provider's libraries sign in with.
_PROVIDER_VARIABLES = {
    ("bedrock", "sagemaker"): re.compile(r"AWS_\w+"),
    ("vertex_ai",): re.compile(
        r"VERTEX(AI)?_\w+|GOOGLE_(APPLICATION_CREDENTIALS|CLOUD_\w+)|CLOUDSDK_CONFIG"
    ),
}
_PROVIDER_SECRET = re.compile(
    r"AWS_\w*(KEY|KEY_ID|SECRET|TOKEN|TOKEN_BEDROCK)|VERTEX(AI)?_CREDENTIALS"
)


def _whole(least: int) -> Callable[[str], int]:
    def read(typed: str) -> int:
        if not re.fullmatch(r"[0-9]{1,18}", typed) or int(typed) < least:
            raise ValueError(f"expected a whole number, {least} or more")
        return int(typed)

    return read


def _number(most: float = math.inf) -> Callable[[str], float]:
    def read(typed: str) -> float:
        if (
            not re.fullmatch(r"(\d{1,18}(\.\d*)?|\.\d+)([eE][-+]?\d\d?)?", typed)
            or float(typed) > most
        ):
            limits = "0 or more" if most == math.inf else f"from 0 to {most:g}"
            raise ValueError(f"expected a number, {limits}")
        return float(typed)

    return read


def _one_of(*choices: str) -> Callable[[str], str]:
    def read(typed: str) -> str:
        if typed not in choices:
            raise ValueError(f"expected one of {', '.join(choices)}")
        return typed

    return read


def _table(*kinds: type) -> Callable[[str], dict[str, Any]]:
    def read(typed: str) -> dict[str, Any]:
        try:
            table = limits.from_json(typed)
        except json.JSONDecodeError:
            table = None
        if not isinstance(table, dict) or not all(isinstance(x, kinds) for x in table.values()):
            raise ValueError('expected a JSON object, such as {"name": "value"}')
        return table

    return read


def _address(typed: str) -> str:
    parts = urlsplit(typed)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("expected an address that starts with http:// or https://")
    return typed


# The fields of the SDK's `LLM`, by how each is read. A test holds this to the pinned SDK.
_FIELDS: dict[Callable[[str], Any], str] = {
    str: (
        "model api_key api_version model_canonical_name provider_connection_id custom_tokenizer "
        "aws_access_key_id aws_secret_access_key aws_session_token aws_region_name "
        "aws_profile_name aws_role_name aws_session_name openrouter_site_url openrouter_app_name "
        "prompt_cache_retention log_completions_folder usage_id"
    ),
    _address: "base_url ollama_base_url aws_bedrock_runtime_endpoint",
    values.flag: (
        "stream drop_params disable_vision disable_stop_word caching_prompt native_tool_calling "
        "force_string_serializer inline_image_urls enable_encrypted_reasoning is_subscription "
        "log_completions log_completions_to_file"
    ),
    _whole(0): "num_retries retry_min_wait retry_max_wait extended_thinking_budget seed",
    _whole(1): "timeout max_message_chars max_input_tokens max_output_tokens",
    _number(): (
        "retry_multiplier stream_idle_timeout temperature top_k "
        "input_cost_per_token output_cost_per_token"
    ),
    _number(1): "top_p",
    _table(str): "extra_headers",
    _table(bool, str): "capability_overrides",
    _table(object): "litellm_extra_body",
    _one_of("api_key", "subscription"): "auth_type",
    _one_of("openai"): "subscription_vendor",
    _one_of("auto", "chat", "responses"): "api_mode",
    _one_of("none", "minimal", "low", "medium", "high", "xhigh", "max"): "reasoning_effort",
    _one_of("auto", "concise", "detailed"): "reasoning_summary",
}
_PRICES = ("LLM_INPUT_COST_PER_TOKEN", "LLM_OUTPUT_COST_PER_TOKEN")
READERS = {PREFIX + name.upper(): read for read, names in _FIELDS.items() for name in names.split()}


def problems(variables: Mapping[str, str]) -> Iterator[str]:
    """Each names its variable, and none repeats a value, which may be a secret."""
    for name, typed in variables.items():
        if name in READERS:
            try:
                READERS[name](typed)
            except ValueError as error:
                yield f"{name}: {error}"
        elif name.startswith(PREFIX):
            from difflib import get_close_matches  # An idle tick counts milliseconds.

            guess = "".join(f"; did you mean {x}?" for x in get_close_matches(name, READERS, 1))
            yield f"{name}: there is no such model setting{guess}"
    for given, other in (_PRICES, _PRICES[::-1]):
        if given in variables and other not in variables:
            yield f"{given}: set {other} too, as one price alone is ignored"


def fields(variables: Mapping[str, str]) -> dict[str, Any]:
    """The arguments for the SDK's `LLM`."""
    return {
        name.removeprefix(PREFIX).lower(): READERS[name](typed)
        for name, typed in variables.items()
        if name in READERS
    }


def credentials(variables: Mapping[str, str], models: Iterable[str]) -> dict[str, str]:
    """The providers' own variables, for those providers that serve one of these models."""
    names = list(models)
    return {
        name: value
        for starts, pattern in _PROVIDER_VARIABLES.items()
        if any(model.startswith(starts) for model in names)
        for name, value in variables.items()
        if pattern.fullmatch(name)
    }


def is_credential(variable: str) -> bool:
    return any(pattern.fullmatch(variable) for pattern in _PROVIDER_VARIABLES.values())


def is_secret_credential(variable: str) -> bool:
    return bool(_PROVIDER_SECRET.fullmatch(variable))
