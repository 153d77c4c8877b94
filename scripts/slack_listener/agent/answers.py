"""What of a model's text is its answer."""

import re

CUT_NOTE = "**This answer is cut off:** I reached the model's length limit. Reply to have the rest."

_OVERLAP_CHARACTERS = 20
_NAMES = "think|thinking|thought|reasoning|scratchpad|seed:think"
_OPEN = rf"(?:<(?:{_NAMES})>|\[THINK\]|◁think▷|<\|begin_of_thought\|>|<\|START_THINKING\|>)"
_CLOSE = rf"(?:</(?:{_NAMES})>|\[/THINK\]|◁/think▷|<\|end_of_thought\|>|<\|END_THINKING\|>)"
# A tag inside code, or in the middle of a line, is being talked about and stays.
_CODE_OR_REASONING = re.compile(
    rf"(?P<code>^ *```.*?^ *```)|^[ \t]*(?:{_OPEN}.*?(?:{_CLOSE}|\Z)\s*)+",
    re.DOTALL | re.MULTILINE | re.IGNORECASE,
)
_FIRST_TAG = re.compile(rf"{_OPEN}|(?P<close>{_CLOSE})", re.IGNORECASE)
_CHANNEL, _FINAL_CHANNEL = "<|channel|>", "<|channel|>final<|message|>"


def without_reasoning(text: str) -> str:
    """Servers that do not parse a model's reasoning leave it in the text, between marks."""
    if text.lstrip().startswith((_CHANNEL, "<|start|>")):
        return re.sub(r"<\|(return|end)\|>\s*$", "", text.partition(_FINAL_CHANNEL)[2])
    return _CODE_OR_REASONING.sub(lambda found: found["code"] or "", _after_unopened(text))


def request_for_the_rest(text: str) -> str:
    """The last word is repeated, as models and APIs drop the space at the start of a reply."""
    return (
        "Your reply was cut off at the length limit. Write only the rest, with no preamble. "
        f"Begin by repeating its last characters, which were: {_last_word(text)}"
    )


def joined(text: str, rest: str) -> str:
    word = _last_word(text)
    if rest.lstrip().startswith(word):
        return text.rstrip() + rest.lstrip().removeprefix(word)
    return text + rest


def marked_as_cut(text: str) -> str:
    is_in_code = len(re.findall(r"^ *```", text, re.MULTILINE)) % 2
    return text.rstrip() + ("\n```" if is_in_code else "…") + f"\n\n{CUT_NOTE}"


def encodable(text: str) -> str:
    """Slack and models both pass on halves of surrogate pairs, which UTF-8 cannot hold."""
    return text.encode(errors="replace").decode()


def _last_word(text: str) -> str:
    return text.split()[-1][-_OVERLAP_CHARACTERS:]


def _after_unopened(text: str) -> str:
    """Some chat templates write the opening tag themselves, so the reply has only its end."""
    tag = _FIRST_TAG.search(text)
    if not tag or not tag["close"]:
        return text
    before, after = text[: tag.start()], text[tag.end() :]
    is_in_sentence = before.endswith(" ") and not after.startswith("\n")
    is_in_code = before.count("```") % 2 or (before.endswith("`") and after.startswith("`"))
    return text if is_in_sentence or is_in_code else after.lstrip()
