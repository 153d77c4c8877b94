import pytest


@pytest.fixture(params=["sqlite", "runner", "postgres_runner"])
def store_variables(request):
    """What leads `open_store` to an empty store of each kind."""
    if request.param == "sqlite":
        return {}
    url, token = request.getfixturevalue(request.param).new_kv()
    return {"AUTOMATION_API_URL": url, "AUTOMATION_KV_TOKEN": token}
