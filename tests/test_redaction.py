from hypothesis import given
from hypothesis import strategies as st

from slack_listener.redaction import MASK, Mask
from tests.support.strategies import mixtures


@given(st.data(), st.lists(st.text("abc.*", min_size=1, max_size=6), min_size=1, max_size=3))
def test_no_known_secret_survives_masking(data, secrets):
    masked = Mask(secrets)(data.draw(mixtures(*secrets)))
    assert not [each for each in secrets for piece in masked.split(MASK) if each in piece]


def test_token_shapes_are_masked_and_ordinary_words_are_not():
    tokens = ["xapp-1-A0-" + "1" * 12, "xoxb-" + "2" * 12, "ghp_" + "a" * 36]
    assert Mask()(" ".join(tokens)) == " ".join([MASK] * 3)
    assert Mask()("task-list sk-learn xoxb-…") == "task-list sk-learn xoxb-…"
