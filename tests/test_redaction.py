import json

import pytest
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


@pytest.mark.parametrize("name", ["sk-1234-fix-login-redirect", "sk-88-Add-OAuth2_to-k8s-20260104"])
def test_branch_of_a_ticket_is_no_secret(name):
    assert Mask()(f"Review {name}.") == f"Review {name}."


@pytest.mark.parametrize(
    "rest", ["a" * 32, "proj-" + "aB3" * 9, "aB3dE5gH7-jK9mN1p_Q3sT", "lf-0a1b2c3d-0a1b-0a1b2c3d4e"]
)
def test_key_is_masked_with_or_without_hyphens(rest):
    assert Mask()(f"sk-{rest}") == MASK


@pytest.mark.parametrize("ensure_ascii", [True, False])
def test_secret_is_masked_inside_json(ensure_ascii):
    secret = 'hunter"2\\é-99'
    assert Mask([secret])(json.dumps([secret], ensure_ascii=ensure_ascii)) == f'["{MASK}"]'


def test_lines_of_a_secret_are_masked_apart_but_not_those_that_any_key_has():
    mask = Mask(["-----BEGIN KEY-----\r\nMIIEsecretlineone\r\n[default]\r\n"])
    assert mask("-----BEGIN KEY----- 2:MIIEsecretlineone [default]") == (
        f"-----BEGIN KEY----- 2:{MASK} [default]"
    )


@pytest.mark.parametrize("before", ["\\n", "\\t", "\x1b[1m", "\x1b[1;31m", "\x1b[m", "\x1b[K"])
def test_token_is_masked_after_an_escape_that_ends_in_a_letter(before):
    assert Mask()(f"key{before}ghp_{'a' * 36}") == f"key{before}{MASK}"
