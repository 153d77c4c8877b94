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
        "<|channel>thought\nsecret\n<channel|>Yes.",
        "<mm:think>secret</mm:think>Yes.",
        "A secret. </think>Yes.",
        "<think>They ask of `</think>`, a secret.</think>Yes.",
        'They ask of "</think>", a secret.\n</think>\nYes.',
        "Yes.\n<think> a secret </think>",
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
        'Not yet. Use `text.split("</think>")[-1]` to strip it.',
        'Not yet. It splits on "</think>" and keeps the rest.',
        "Not yet. The reply lacks </think>\nAdd it.",
        "Not yet.\n</think> is what it lacks.",
        "Not yet (it lacks a tag, **</think>**).",
        "Template:\n~~~xml\n<thinking>\nplan\n</thinking>\n~~~\nDone.",
        "Template:\n````md\n```xml\n<thinking>plan</thinking>\n```\n````\nDone.",
        "Template:\n\n    <thinking>plan</thinking>\n\nDone.",
        "1. ```xml\n   <thinking>plan</thinking>\n   ```",
        "Found it.\n<reasoning> is the element that it lacks.\nAdd it.",
    ],
)
def test_text_about_such_tags_is_kept(text):
    assert answers.without_reasoning(text) == text


@pytest.mark.parametrize("fence", ["```", "~~~", "````"])
def test_mark_of_a_cut_stands_outside_an_open_code_block(fence):
    text = f"Run:\n```\nls\n```\n{fence}\nrm"
    assert answers.marked_as_cut(text) == f"{text}\n{fence}\n\n{answers.CUT_NOTE}"


def test_code_that_is_continued_in_a_new_fence_is_whole():
    assert answers.joined("```py\nreturn", "```py\nreturn 1\n```") == "```py\nreturn 1\n```"
