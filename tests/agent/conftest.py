import pytest

from tests.support.agent_sessions import Agent


@pytest.fixture
def agent(tmp_path, model, request):
    """The embedded back end, or with the parameter "runner", that runner's agent-server."""
    where = getattr(request, "param", "host")
    with Agent(tmp_path, model.env, **{where: request.getfixturevalue(where)}) as made:
        yield made
