import re

from hypothesis import given
from hypothesis import strategies as st

from slack_listener.slack import permalink
from slack_listener.thread_key import ThreadKey
from tests.support.strategies import TIMESTAMPS, mixtures


@given(TIMESTAMPS, TIMESTAMPS, st.sampled_from(["{}", " <{}> ", "<{}|label>"]))
def test_permalink_round_trip(thread_ts, ts, wrapping):
    thread = ThreadKey("C12AB", thread_ts)
    link = permalink.build("https://team.slack.com/", thread, ts)
    assert permalink.parse(wrapping.format(link)) == ("team.slack.com", thread, ts)


@given(
    mixtures(
        "https://",
        "a.slack.com",
        "/archives/",
        "C1",
        "/p",
        "1712345678000100",
        "?thread_ts=",
        "/../",
        "[",
    )
)
def test_anything_else_is_refused_or_well_formed(text):
    try:
        link = permalink.parse(text)
    except ValueError:
        return
    assert re.fullmatch(r"[CGD][A-Z0-9]+:\d{10}\.\d{6}", str(link.thread))
