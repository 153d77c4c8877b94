import pytest

from slack_listener.errors import SetupError
from slack_listener.runner.platform import model_variables
from slack_listener.settings import load, model

AWS = {"AWS_SECRET_ACCESS_KEY": "a-long-secret", "AWS_REGION": "eu-west-1"}


@pytest.mark.parametrize(
    ("name", "value", "told"),
    [
        ("LLM_APIKEY", "private-value", "did you mean LLM_API_KEY?"),
        ("LLM_TIMEOUT", "5m", "whole number"),
        ("LLM_TOP_P", "1.5", "from 0 to 1"),
        ("LLM_TEMPERATURE", "nan", "a number"),
        ("LLM_CACHING_PROMPT", "maybe", "true or false"),
        ("LLM_BASE_URL", "localhost:8080", "http://"),
        ("LLM_LITELLM_EXTRA_BODY", "{'a': 1}", "JSON object"),
        ("LLM_EXTRA_HEADERS", '{"private-value": 1}', "JSON object"),
        ("LLM_REASONING_EFFORT", "hgih", "medium, high"),
        ("LLM_INPUT_COST_PER_TOKEN", "0.001", "set LLM_OUTPUT_COST_PER_TOKEN too"),
    ],
)
def test_wrong_name_or_value_is_an_error_that_names_it(name, value, told):
    with pytest.raises(SetupError) as raised:
        load({name: value})
    assert f"{name}: " in str(raised.value)
    assert told in str(raised.value)
    assert "private-value" not in str(raised.value)


def test_table_of_settings_is_that_of_the_pinned_sdk():
    from openhands.sdk import LLM

    sdk = {name for name, field in LLM.model_fields.items() if not field.exclude}
    ours = {name.removeprefix("LLM_").lower() for name in model.READERS}
    assert ours - {"is_subscription", "log_completions"} == sdk  # Platforms send those two.


def test_values_reach_the_sdk_with_their_types():
    platform = {"model": "openai/x", "is_subscription": False, "input_cost_per_token": 2e-06}
    platform |= {"litellm_extra_body": {"top_k": 4}, "api_key": "{key", "timeout": 30}
    assert model.fields(model_variables(platform | {"of_a_newer_sdk": 1})) == platform


def test_providers_credentials_are_taken_only_for_its_models_and_are_masked():
    assert load({"LLM_MODEL": "openai/x", **AWS}).llm == {"LLM_MODEL": "openai/x"}
    settings = load({"LLM_MODEL": "bedrock/x", **AWS})
    assert settings.llm == {"LLM_MODEL": "bedrock/x", **AWS}
    assert settings.known_secrets == ("a-long-secret",)
    assert model.fields(settings.llm) == {"model": "bedrock/x"}  # This is what a server is sent.
