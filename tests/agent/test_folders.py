import re

from hypothesis import given
from hypothesis import strategies as st

from slack_listener.agent.folders import safe_name


@given(st.text())
def test_any_file_name_becomes_one_harmless_component(name):
    safe = safe_name(name)
    assert re.fullmatch(r"[\w.-]+", safe)
    assert safe.strip(".")
    assert len(safe.encode()) <= 120
