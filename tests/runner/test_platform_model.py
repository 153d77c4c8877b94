from slack_listener.agent.events import Answered
from slack_listener.runner.platform import LocalPlatform, model_variables
from slack_listener.settings import load
from tests.support.agent_sessions import Agent


def test_platforms_model_answers_on_both_back_ends(runner, host, model, tmp_path):
    described = {name.removeprefix("LLM_").lower(): each for name, each in model.env.items()}
    runner.agent.call("POST", "/api/profiles/scripted", json={"llm": described})
    profile = LocalPlatform(runner.agent_url, runner.agent_key).model("scripted")
    llm = load(model_variables(profile)).llm
    assert llm["LLM_IS_SUBSCRIPTION"] == "false"
    assert "LLM_TIMEOUT" not in llm
    for where in ({"runner": runner}, {"host": host}):
        with Agent(tmp_path, llm, **where) as agent:
            assert agent.thread().ask() == Answered("The answer.")
