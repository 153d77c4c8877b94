import pytest

from slack_listener.agent import answers


@pytest.mark.parametrize(
    "text",
    [
        "<think>secret</think>Yes.",
        "\n<thinking>\nsecret\n```\n</thinking>\n\nYes.",
        "<think>secret</think><think>more</think> Yes.",
        "secret, with no opening tag\n</think>\n\nYes.",
        "secret.</think>Yes.",
        "[THINK]secret[/THINK]Yes.",
        "◁think▷secret◁/think▷Yes.",
        "<|channel|>analysis<|message|>secret<|end|><|channel|>final<|message|>Yes.<|return|>",
        "Yes.\n<think>a secret that never ends",
    ],
)
def test_reasoning_is_removed(text):
    assert answers.without_reasoning(text).strip() == "Yes."


@pytest.mark.parametrize(
    "text",
    [
        "It wraps its thoughts in <think>…</think> tags.",
        "Strip everything up to `</think>` first.",
        "The closing </think> tag is missing.",
        "For example:\n```\n<think>\nhm\n</think>\n```\nAnd so on.",
        "```\n</think>\n```",
        "    indented\n",
    ],
)
def test_text_about_such_tags_is_kept(text):
    assert answers.without_reasoning(text) == text


def test_mark_of_a_cut_stands_outside_an_open_code_block():
    assert answers.marked_as_cut("Run:\n```\nrm") == f"Run:\n```\nrm\n```\n\n{answers.CUT_NOTE}"
