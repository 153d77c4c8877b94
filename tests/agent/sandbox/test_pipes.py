"""What goes into a sandbox arrives as written, and whatever comes out is only text."""

import base64
import unicodedata
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from slack_listener.agent.sandbox import output, supervisor
from slack_listener.agent.sandbox.processes import SandboxFailed
from tests.support.strategies import mixtures

# One sandbox serves all of a test's examples, which also shows that none disturbs the next.
seeded = settings(
    derandomize=True,
    max_examples=60,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)

TEXT = mixtures(*"'\"\\$`!\n\r\t\x03\x04\x1b=-%", "$(a)", "é").map(
    lambda text: text.replace("\0", "")
)
WRITTEN = st.lists(
    st.sampled_from(
        [b"\0", b"\x1b[", b"\x1b]", b"31m", b"\x07", b"\x08", b"\r", b"\n", b" 1 0 /\0"]
    )
    | st.binary(max_size=4),
    max_size=30,
).map(b"".join)


@seeded
@given(TEXT, TEXT)
def test_arguments_and_variables_arrive_as_written(box, argument, value):
    show = ["sh", "-c", r'printf "%s\0%s" "$1" "$GIVEN"', "sh", argument]
    with closing(box.spawn(show, {"GIVEN": value})) as process:
        assert process.stdout.read() == f"{argument}\0{value}".encode()


@seeded
@given(TEXT)
def test_command_reaches_the_shell_as_written(box, text):
    result = box.run(f"base64 -w0 <<'END OF IT'\n{text}\nEND OF IT")
    assert base64.b64decode(result.output) == f"{text}\n".encode()


@seeded
@given(WRITTEN, st.integers(0, 255))
def test_no_output_changes_how_a_command_is_seen_to_end(box, written, exit_code):
    escaped = "".join(f"\\x{each:02x}" for each in written)
    result = box.run(f"(printf '{escaped}'; exit {exit_code})")
    assert (result.exit_code, result.directory) == (exit_code, box.work)
    assert result.output == output.plain(written).rstrip("\n")


@seeded
@given(WRITTEN)
def test_output_holds_no_control_character_but_line_ends_and_tabs(written):
    shown = output.plain(written)
    assert {each for each in shown if unicodedata.category(each) == "Cc"} <= {"\n", "\t"}
    assert shown.count("\n") == written.count(b"\n")


@seeded
@given(st.lists(st.binary(max_size=12), max_size=8))
def test_both_ends_of_a_stream_are_kept_however_it_is_cut(monkeypatch, chunks):
    monkeypatch.setattr(output, "KEPT_BYTES", 8)
    buffer, whole = output.Buffer(), b"".join(chunks)
    for chunk in chunks:
        buffer.add(chunk)
    cut = b"%b\n[%d bytes were not kept]\n%b" % (whole[:8], len(whole) - 16, whole[-8:])
    assert bytes(buffer) == (whole if len(whole) <= 16 else cut)


def test_request_past_the_limit_is_refused_and_the_sandbox_goes_on(box):
    with pytest.raises(SandboxFailed, match="at most 200 kB"):
        box.spawn(["true", "a" * supervisor.REQUEST_BYTES])
    assert box.run("echo on").output == "on"


def test_command_is_seen_to_end_in_a_directory_of_any_depth(box):
    descend = f"for _ in {{1..50}}; do mkdir {'é' * 100} && cd -P {'é' * 100}; done"
    assert box.run(descend, timeout=20).exit_code == 0
    assert box.run("cd /tmp").directory == "/tmp"
