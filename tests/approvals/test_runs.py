"""The reading of shell text, checked against bash. These scripts can only print."""

import re
import shlex
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slack_listener.approvals import runs
from slack_listener.shell_syntax import DEEPEST_NESTING, Unreadable, commands_in

seeded = settings(derandomize=True, max_examples=100, deadline=None, database=None)

SPECIAL = st.text("a '\"\\$`;|&()<>{}#*\n", max_size=6)
QUOTED = st.one_of(
    SPECIAL.map(lambda text: "'" + text.replace("'", "") + "'"),
    SPECIAL.map(lambda text: '"' + re.sub(r'["\\$`]', r"\\\g<0>", text) + '"'),
    SPECIAL.map(lambda text: "$'" + re.sub(r"['\\]", r"\\\g<0>", text) + "'"),
    SPECIAL.map(lambda text: "a" + "".join(f"\\{each}" for each in text)),
    st.sampled_from(["a#", "a=", r'"\a"', r"$'\t'"]),
)


def bash(script):
    """`mark` prints its argument, wherever the output has been sent."""
    marking = 'exec 3>&1; mark() { echo "$1" >&3; }; export -f mark\n'
    ran = subprocess.run(
        ["bash", "-c", marking + script], capture_output=True, text=True, check=True
    )
    return ran.stdout


@seeded
@given(st.lists(st.lists(QUOTED, min_size=1, max_size=3).map("".join), min_size=1, max_size=4))
def test_words_are_those_that_bash_passes_on(words):
    line = r"printf '%s\0' " + " ".join(words)
    [command] = commands_in(line)
    assert command.words[2:] == bash(line).split("\0")[:-1]


def here_document(reader, text, quote):
    return f"{reader} <<{quote}END{len(text)}{quote}\n{text}\nEND{len(text)}"


# Each takes a script, and gives one that runs it, or that only holds it as text.
SETTINGS = [
    lambda script: f"( {script}\n)",
    lambda script: f":; time {{ {script}\n}} | :",
    lambda script: f': "a $( {script}\n)"',
    lambda script: f': ${{none:-"}}$( {script}\n)"}}',
    lambda script: ": `" + re.sub(r"[`\\$]", r"\\\g<0>", script) + "\n`",
    lambda script: f"cat <( {script}\n)",
    lambda script: f"if :; then {script}\nfi",
    lambda script: f"for ((i = 0; i < 1; i++)); do {script}\ndone",
    lambda script: f"case a in a) {script}\n;; esac",
    lambda script: f"eval {shlex.quote(script)}",
    lambda script: f"env -u A timeout --foreground 60 bash -ec {shlex.quote(script)}",
    lambda script: f"bash <<< {shlex.quote(script)}",
    lambda script: here_document("bash", script, "'"),
    lambda script: here_document(":", f"  $( {script}\n)", ""),
    lambda script: here_document(":", script, "'"),
    lambda script: f": {shlex.quote(script)}",
    lambda script: ": # " + script.replace("\n", " "),
]
SCRIPTS = st.recursive(
    st.integers(0, 999).map(lambda number: f"mark {number}"),
    lambda inner: (
        st.builds(lambda script, setting: setting(script), inner, st.sampled_from(SETTINGS))
        | st.lists(inner, min_size=2, max_size=3).map("\n".join)
    ),
    max_leaves=6,
)


@seeded
@given(SCRIPTS)
def test_commands_found_are_those_that_bash_runs(script):
    found = [each.command.words for each in runs.runs_in(script) if not each.is_guess]
    assert {words[1] for words in found if words[:1] == ["mark"]} == set(bash(script).split())


@pytest.mark.parametrize(
    ("text_of", "limit"),
    [
        (lambda count: "a" * count, runs.LONGEST_CHARACTERS),
        (lambda count: "$(" * count + "a" + ")" * count, DEEPEST_NESTING),
        (lambda count: "env " * count + "a", runs.DEEPEST_WRAPPING),
    ],
    ids=["length", "substitutions", "wrappers"],
)
def test_text_is_read_up_to_each_limit_and_refused_past_it(text_of, limit):
    assert runs.runs_in(text_of(limit))
    with pytest.raises(Unreadable):
        runs.runs_in(text_of(limit + 1))


def test_empty_words_count_towards_the_limit_on_work():
    with pytest.raises(Unreadable):
        runs.runs_in("find " + "<''" * 1000 + " -exec a +" * 1000)
