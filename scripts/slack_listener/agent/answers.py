"""What of a model's text is its answer."""

import re

CUT_NOTE = "**This answer is cut off:** the model stopped before its end. Reply to have the rest."

_OVERLAP_CHARACTERS = 20
_FLAGS = re.DOTALL | re.MULTILINE | re.IGNORECASE

_FENCE = r"^[ \t>]*+(?:(?:[-*+]|\d{1,9}[.)]) ++)?(?P<fence>`{3,}+(?=[^`\n]*+$)|~{3,}+)"
_FENCED = rf"{_FENCE}.*?(?:(?P<fence_end>\n[ \t>]*+(?P=fence)[`~]*+[ \t\r]*+$)|\Z)"
_SPAN = r"(?<!`)(?P<ticks>`++)[^\n]+?(?<!`)(?P=ticks)(?!`)"
_INDENTED = r"(?<=\n)(?: {4}|\t)[^\n]*"
_CODE = rf"(?P<code>{_FENCED}|{_SPAN})"

_NAMES = r"(?:\w+:)?think|thinking|thought|reasoning|scratchpad"
_OPEN = (
    rf"(?:<(?:{_NAMES})>|\[THINK\]|◁think▷|<\|begin_of_thought\|>|<\|START_THINKING\|>"
    r"|<\|channel>thought)"
)
_CLOSE = (
    rf"(?:</(?:{_NAMES})>|\[/THINK\]|◁/think▷|<\|end_of_thought\|>|<\|END_THINKING\|>"
    r"|<channel\|>)"
)
_UNQUOTED_CLOSE = rf"""(?:(?<![`"'“‘(*]){_CLOSE}|{_CLOSE}(?![`"'”’)*]))"""
_REASONING = rf"(?:{_OPEN}.*?(?:{_UNQUOTED_CLOSE}|\Z)\s*)+"
_LEADING_REASONING = re.compile(rf"\A\s*{_REASONING}", _FLAGS)
# Further on, a tag opens reasoning only at the start of a line, and not as a sentence's subject.
_SUBJECT = rf"{_OPEN}(?:[,.:;]| +(?-i:[a-z]))(?![^\n]*{_CLOSE}[ \t]*$)"
_CODE_OR_REASONING = re.compile(
    rf"(?P<kept>{_CODE}|{_INDENTED})|^ *+(?!{_SUBJECT}){_REASONING}", _FLAGS
)
_CODE_OR_TAG = re.compile(
    rf"{_CODE}|{_INDENTED}|(?P<open>{_OPEN})|(?P<close>{_UNQUOTED_CLOSE})", _FLAGS
)
_CHANNEL, _FINAL_CHANNEL = "<|channel|>", "<|channel|>final<|message|>"


def without_reasoning(text: str) -> str:
    """Servers that do not parse a model's reasoning leave it in the text, between marks."""
    if text.lstrip().startswith((_CHANNEL, "<|start|>")):
        return re.sub(r"<\|(return|end)\|>\s*$", "", text.partition(_FINAL_CHANNEL)[2])
    end = end_of_unopened_reasoning(text)
    text = _LEADING_REASONING.sub("", text[end:].lstrip() if end else text)
    return _CODE_OR_REASONING.sub(lambda found: found["kept"] or "", text)


def end_of_unopened_reasoning(text: str) -> int:
    """Some chat templates write the opening tag themselves. It is 0 if the text has no such end."""
    for found in _CODE_OR_TAG.finditer(text):
        if found["open"]:
            break
        if found["close"] and not _is_in_sentence(text[: found.start()], text[found.end() :]):
            return found.end()
    return 0


def request_for_the_rest(text: str) -> str:
    """The last word is repeated, as models and APIs drop the space at the start of a reply."""
    return (
        "Your reply was cut off at the length limit. Write only the rest, with no preamble. "
        f"Begin by repeating its last characters, which were: {_last_word(text)}"
    )


def joined(text: str, rest: str) -> str:
    if _open_fence(text):
        # Models often open the code block again. A fence that names no language may be its end.
        rest = re.sub(r"\A\s*(?:`{3,}|~{3,})\w\S*\n", "", rest)
    word = _last_word(text)
    if rest.lstrip().startswith(word):
        return text.rstrip() + rest.lstrip().removeprefix(word)
    return text + rest


def marked_as_cut(text: str) -> str:
    fence = _open_fence(text)
    return text.rstrip() + (f"\n{fence}" if fence else "…") + f"\n\n{CUT_NOTE}"


def encodable(text: str) -> str:
    """Slack and models both pass on halves of surrogate pairs, which UTF-8 cannot hold."""
    return text.encode(errors="replace").decode()


def _last_word(text: str) -> str:
    return text.split()[-1][-_OVERLAP_CHARACTERS:]


def _open_fence(text: str) -> str:
    """The marks that would close the code block in which the text ends, if it ends in one."""
    blocks = re.finditer(_FENCED, text, _FLAGS)
    return next((block["fence"] for block in blocks if not block["fence_end"]), "")


def _is_in_sentence(before: str, after: str) -> bool:
    """Whether a tag between these two texts is being talked about."""
    follows_word = re.fullmatch(r"[\w,:>-] ", before[-2:])
    precedes_word = not before[-1:].strip() and re.match(r" +[a-z]", after)
    precedes_punctuation = re.match(r"[.,:;?!)](\s|$)", after)
    return bool(follows_word or precedes_word or precedes_punctuation)
