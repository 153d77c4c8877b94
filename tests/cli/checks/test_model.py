from slack_listener.simulator import Reply


def test_retired_and_unpriced_models_are_flagged(cli, listener):
    listener.configure('[channels.ops]\nmodel = "openai/home-made"')
    ran = cli("doctor", "--json", LLM_MODEL="openai/claude-sonnet-4-5")
    warnings = "\n".join(each["text"] for each in ran.json if each["level"] == "warn")
    assert "openai/claude-sonnet-4-5 was retired on 2026-11-30" in warnings
    assert "openai/home-made has no known price" in warnings


def test_failure_is_shown_with_its_remedy_and_the_providers_words(cli, model):
    model.script = lambda prompt: Reply("Your credit balance is too low.", status=400)
    ran = cli("doctor", "--json")
    [found] = [each for each in ran.json if each["check"] == "model"]
    assert found["level"] == "fail"
    assert "top it up" in found["text"]
    assert "Your credit balance is too low." in found["text"]


def test_slow_local_model_is_waited_for_and_not_blamed_on_the_network(cli, model):
    model.script = lambda prompt: Reply("ready", delay_seconds=2)
    assert "openai/gpt-4o answered in" in cli("doctor").out
    ran = cli("doctor", LLM_TIMEOUT="1")
    assert ran.code == 1
    assert "Raise LLM_TIMEOUT" in ran.out
    assert "Check LLM_BASE_URL, the network" not in ran.out


def test_model_that_is_not_there_is_blamed_on_its_address(cli, closed_port):
    ran = cli("doctor", LLM_BASE_URL=f"http://127.0.0.1:{closed_port}/v1")
    assert "Check LLM_BASE_URL, the network" in ran.out
    assert "LLM_TIMEOUT" not in ran.out
