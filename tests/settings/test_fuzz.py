"""Whatever the settings hold, they load or are refused with a cause. Nothing else happens."""

import json
from contextlib import suppress

import pytest
import tomlkit
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from slack_listener.agent.interface import Conversation
from slack_listener.errors import SetupError
from slack_listener.settings import DEFINITIONS, limits, model
from slack_listener.settings.sources import read_env_file
from slack_listener.thread_key import ThreadKey
from slack_listener.turn.job_builder import job_for
from tests.support.strategies import mixtures

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)

VARIABLES = [*(each.variable for each in DEFINITIONS.values()), *model.READERS]
KEYS = [*(name for name, each in DEFINITIONS.items() if each.per_channel), "schedules"]
TYPED = mixtures(
    *("~", "/", "http://", ":", "[", "]", "{", "}", '"', "'", ",", " ", "\n", "\0", "#", "=", "@"),
    *("1", "_", ".", "9" * 400, "A", "U012AB3CD", "true", "none", "${", "*.", '{"a": {', "é" * 200),
)
WORDS = st.sampled_from(["a", "command", "cron", "prompt", "user", "mcpServers"])
TOML_VALUES = st.recursive(
    st.sampled_from(["a", "~a", "\0", "1"]) | st.booleans() | st.floats() | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=5,
)


def expect_usable(loaded):
    for each in loaded.variants:
        if not each.secrets:
            job_for(each, ThreadKey("C1", "1.0"), Conversation("a"), each.llm)
        assert each.file_limit_bytes >= 0


@seeded
@given(TYPED)
def test_any_value_of_any_variable_is_read_or_refused(typed):
    for reader in {*(each.read for each in DEFINITIONS.values()), *model.READERS.values()}:
        with suppress(ValueError):
            assert reader(typed) != float("inf")


@seeded
@given(st.dictionaries(st.sampled_from(VARIABLES), TYPED, min_size=1, max_size=2))
def test_any_variables_load_or_one_is_named(read, typed):
    try:
        expect_usable(read(**typed))
    except SetupError as error:
        assert any(name in str(error) for name in (*VARIABLES, *typed.values()))


@seeded
@given(
    mixtures("AGENT_ENV", "SLACK_CHANNEL_IDS", "export ", *"=\"'\\#\n\r \0").map(str.encode)
    | st.binary()
)
def test_any_env_file_loads_or_is_refused(read, content):
    try:
        expect_usable(read(content))
    except SetupError as error:
        assert any(place in str(error) for place in (".env", "AGENT_ENV", "SLACK_CHANNEL_IDS"))


@seeded
@given(mixtures("\\", '"', "'", "\n", " #a", "${A}", " "))
def test_quoted_value_in_an_env_file_comes_back_unchanged(tmp_path, value):
    escaped = value.translate({92: "\\\\", 34: '\\"', 10: "\\n", 13: "\\r"})
    (tmp_path / ".env").write_text(f'SLACK_TRIGGER_PHRASES="{escaped}"\nB=1\n')
    assert read_env_file(tmp_path / ".env") == {"SLACK_TRIGGER_PHRASES": value, "B": "1"}


@seeded
@given(mixtures("[channels.ops]\n", "phrases", "env", " = ", *"[]{}\"'.,#\n1"))
def test_any_channel_file_loads_or_is_refused(read, content):
    try:
        expect_usable(read(toml=content.encode()))
    except SetupError as error:
        assert "channels.toml" in str(error)


@seeded
@given(TOML_VALUES)
def test_any_toml_value_under_any_key_loads_or_its_table_is_named(read, value):
    written = tomlkit.dumps({"channels": {"ops": dict.fromkeys(KEYS, value)}})
    with pytest.raises(SetupError, match=r"\[channels.ops\]"):  # No value suits every key.
        read(toml=written.encode())
    with suppress(SetupError):
        servers = {"channels": {"ops": {"mcp_servers": {"a": {"b": value}}}}}
        expect_usable(read(toml=tomlkit.dumps(servers).encode()))


@pytest.mark.parametrize("depth", [limits.DEPTH, 100_000])
@pytest.mark.parametrize("name", ["AGENT_MCP_SERVERS", "AGENT_ENV", "LLM_LITELLM_EXTRA_BODY"])
def test_json_past_the_depth_is_refused(read, name, depth):
    with pytest.raises(SetupError, match=f"{name}: .*limit of 32 levels"):
        read(**{name: '{"a":' * depth + "{}" + "}" * depth})


def test_json_at_the_depth_is_read(read):
    typed = '{"a":' * limits.DEPTH + "1" + "}" * limits.DEPTH
    assert read(AGENT_MCP_SERVERS=typed).mcp_servers == json.loads(typed)


@pytest.mark.parametrize(
    "toml",
    [
        "a = " + "[" * 100_000,
        "a = " + "[" * 40 + "]" * 40,
        "a." * 100_000 + "a = 1",
        "[" + '"a" . ' * 100_000 + "a]",
    ],
    ids=["unclosed", "lists", "key", "heading"],
)
def test_toml_past_the_depth_is_refused(read, toml):
    with pytest.raises(SetupError, match="limit of 32 levels"):
        read(toml=toml.encode())


def test_what_is_past_the_size_is_refused(read):
    with pytest.raises(SetupError, match="AGENT_INSTRUCTIONS: it is over the limit of 1 MB"):
        read(AGENT_INSTRUCTIONS="a" * (limits.SIZE_BYTES + 1))
    with pytest.raises(SetupError, match=r"channels.toml is over the limit of 1 MB"):
        read(toml=b"#" * (limits.SIZE_BYTES + 1))


def test_only_the_first_problems_are_listed(read):
    with pytest.raises(SetupError, match=r"and more$") as raised:
        read(toml=b"[channels.ops]\n" + b"".join(b"k%d = 1\n" % each for each in range(1000)))
    assert str(raised.value).count("unknown key") == limits.PROBLEMS_SHOWN


@pytest.mark.parametrize(
    ("name", "typed", "cause"),
    [
        ("SLACK_STATE_DIR", "~state", "no such home folder"),
        ("AGENT_SKILLS", "a" * 300, "no SKILL.md"),
        ("AGENT_TIMEOUT_MINUTES", "9" * 400, "plain number"),
        ("SLACK_HEARTBEAT_URL", "http://127.0.0.1:http/", "Port"),
        ("AGENT_INSTRUCTIONS", "caf\udce9", "not UTF-8"),
    ],
)
def test_value_that_would_break_a_tick_is_refused(read, name, typed, cause):
    with pytest.raises(SetupError, match=f"{name}: .*{cause}"):
        read(**{name: typed})


def test_mcp_servers_may_be_pasted_from_another_programs_file(read):
    pasted = '{"mcpServers": {"docs": {"command": "uvx"}}}'
    assert read(AGENT_MCP_SERVERS=pasted).mcp_servers == {"docs": {"command": "uvx"}}
