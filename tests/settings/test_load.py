import pytest

from slack_listener.errors import SetupError


def test_values_as_people_type_them(read):
    settings = read(
        SLACK_CHANNEL_IDS=" #Ops, dev ,https://a.slack.com/archives/C012AB3CD/p1, c0987654321,",
        SLACK_TRIGGER_PHRASES='"@triage, hey bot,"',
        SLACK_ACK_REACTION=" :Eyes: ",
        SLACK_REPLY_MODE="Thread + Reaction",
        SLACK_CHANNEL_SCOPE="ALL_PUBLIC",
        SLACK_ALLOWED_USERS="Members <@U012AB3CD>",
        SLACK_INCLUDE_THREAD_CONTEXT="No",
        SLACK_LEASE_SECONDS="",
        SLACK_API_URL="http://127.0.0.1:1/api",
    )
    assert settings.channels == ("#ops", "#dev", "C012AB3CD", "C0987654321")
    assert settings.phrases == ("@triage", "hey bot")
    assert (settings.ack_reaction, settings.reply_mode) == ("eyes", "thread+reaction")
    assert (settings.scope, settings.allowed_users) == ("all-public", ("members", "U012AB3CD"))
    assert (settings.thread_context, settings.lease_seconds) == (False, 60)
    assert settings.api_url.endswith("/api/")


def test_env_file_saved_on_windows_and_the_environment_wins(read):
    saved = "\ufeffSLACK_CHANNEL_IDS = #ops, #dev # both\r\n"
    saved += "export LLM_API_KEY=a$b${c}\r\nLLM_MODEL=file\r\n"
    settings = read(saved.encode(), LLM_MODEL="environment")
    assert settings.channels == ("#ops", "#dev")
    assert settings.llm == {"LLM_API_KEY": "a$b${c}", "LLM_MODEL": "environment"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"A=1\n\nSLACK_BOT_TOKEN xoxb-1\n", "line 3"),
        ("A=1".encode("utf-16"), "UTF-8"),
        (b"#" * 2_000_000, "limit"),
    ],
    ids=["no equals sign", "utf-16", "huge"],
)
def test_unreadable_env_file_names_the_cause(read, content, message):
    with pytest.raises(SetupError, match=message):
        read(content)


def test_one_error_names_every_bad_variable_and_no_secret(read):
    bad = {
        "SLACK_BOT_TOKEN": "xoxp-not-the-bots",
        "AGENT_MAX_PARALLEL": "2.5",
        "SLACK_LEASE_SECONDS": "nan",
        "AGENT_DAILY_BUDGET_USD": "1,5",
        "AGENT_SECRETS": "GITHUB_TOKEN,SLACK_BOT_TOKEN",
        "AGENT_REPOSITORY": "--upload-pack=x",
        "SLACK_HISTORY_CROSS_CHANNEL_USER_IDS": "U012AB3CD,someone",
        "SLACK_HISTORY_ALLOWED_CHANNELS": "C012AB3CD,*",
    }
    with pytest.raises(SetupError) as raised:
        read(**bad)
    assert {line.split(":")[0].strip() for line in str(raised.value).splitlines()[1:]} == set(bad)
    assert "not-the-bots" not in str(raised.value)


@pytest.mark.parametrize(
    ("environ", "named"),
    [
        ({"SLACK_CHANNEL_SCOPE": "single"}, "SLACK_CHANNEL_ID"),
        ({"SLACK_CHANNEL_SCOPE": "all-accessible"}, "SLACK_USER_TOKEN"),
        ({"SLACK_HISTORY_TOOL": "true", "AGENT_BACKEND": "server"}, "SLACK_HISTORY_TOOL"),
        ({"AGENT_MCP_SERVERS": '{"a": {"url": "${SLACK_BOT_TOKEN}"}}'}, "AGENT_SECRETS"),
        ({"AGENT_SKILLS": "missing"}, "SKILL.md"),
    ],
)
def test_settings_that_do_not_fit_together_are_refused(read, environ, named):
    with pytest.raises(SetupError, match=named):
        read(**environ)


def test_channel_file_overrides_with_the_same_readers(read):
    toml = b"""\xef\xbb\xbf[channels."#Ops"]\r
phrases = "a, b"\r
approval = "Always"\r
turn-budget-usd = 2\r
[channels.C012AB3CD]\r
approval = "never"\r
allowed_users = ["u012ab3cd"]\r
"""
    settings = read(toml=toml, SLACK_TRIGGER_PHRASES="everywhere")
    both = settings.for_channel("C012AB3CD", "ops")
    assert (both.phrases, both.approval, both.turn_budget_usd) == (("a", "b"), "never", 2)
    assert both.allowed_users == ("U012AB3CD",)
    assert settings.for_channel("C2", "other").phrases == ("everywhere",)


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        (b"[channels.ops]\nphrase = 'a'", "did you mean 'phrases'"),
        (b"[channel.ops]\nphrases = 'a'", "did you mean 'channels'"),
        (b"[channels.ops]\nbot_token = 'xoxb-1'", "cannot be set by channel"),
        (b"[channels.ops]\napproval = true", "approval: expected"),
        (b"[channels.ops\n", "line 1"),
    ],
)
def test_channel_file_errors_name_the_cause(read, toml, message):
    with pytest.raises(SetupError, match=message):
        read(toml=toml)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("CI=true,TZ=UTC", {"CI": "true", "TZ": "UTC"}),
        (" CI = true ; export TZ=UTC, ", {"CI": "true", "TZ": "UTC"}),
        ("A=1 B= C=3\nD=", {"A": "1", "B": "", "C": "3", "D": ""}),
        ("HOSTS=a,b,OPTS=-Xmx1g -Dx=y", {"HOSTS": "a,b", "OPTS": "-Xmx1g -Dx=y"}),
        ("""A="x, B=y", C='it "is"'""", {"A": "x, B=y", "C": 'it "is"'}),
        ('{"CI": true, "JOBS": 4}', {"CI": "true", "JOBS": "4"}),
    ],
)
def test_plain_variables_as_people_type_them(read, typed, expected):
    assert read(AGENT_ENV=typed).env == expected


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("Public, DB.corp.:5432; .Example.org", ("public", "db.corp:5432", "*.example.org")),
        ("https://pypi.org/ http://mirror:08081", ("pypi.org", "mirror:8081")),
        ("10.0.0.5, FD00:0::1, [::1]:8080", ("10.0.0.5", "[fd00::1]", "[::1]:8080")),
        ("*.bücher.example:443", ("*.xn--bcher-kva.example:443",)),
        ("NONE", ("none",)),
    ],
)
def test_network_as_people_type_it(read, typed, expected):
    assert read(AGENT_NETWORK=typed).network == expected


def test_sandbox_settings_by_channel_and_sizes_with_units(read):
    toml = b"[channels.ops]\nnetwork = []\nenv = {CI = true}\nsecrets = ['${KEY}']\n"
    toml += b"[channels.dev]\nenv = ['A=1, 2', 'B=3']"
    settings = read(toml=toml, KEY="value", AGENT_MEMORY_MB="1.5 GB", AGENT_DISK_MB="500m")
    ops = settings.for_channel("C1", "ops")
    assert (ops.network, ops.env) == (("none",), {"CI": "true"})
    assert (ops.secrets_for_agent, settings.secrets_for_agent) == ({"KEY": "value"}, {})
    assert settings.for_channel("C2", "dev").env == {"A": "1, 2", "B": "3"}
    assert (settings.memory_mb, settings.disk_mb) == (1500, 500)


@pytest.mark.parametrize(
    ("name", "typed", "cause"),
    [
        ("AGENT_NETWORK", "none, pypi.org", "cannot be combined"),
        ("AGENT_NETWORK", "off", "public, none and host"),
        ("AGENT_NETWORK", "https://github.com/one-team", "no path"),
        ("AGENT_NETWORK", "10.0.0.0/8", "range"),
        ("AGENT_NETWORK", "db:99999", "port"),
        ("AGENT_NETWORK", "10.0.0.*", "expected a host"),
        ("AGENT_NETWORK", "10.0.0", "expected a host"),
        ("AGENT_ENV", "CI,TZ", "pairs"),
        ("AGENT_ENV", "PATH=/opt/bin:$PATH", "not expanded"),
        ("AGENT_ENV", '{"A": [1]}', "text or a number"),
        ("AGENT_SECRETS", "KEY=hunter2", "names only"),
        ("AGENT_SECRETS", "ghp_" + "hunter2" * 5, "names only"),
        ("AGENT_DISK_MB", "lots", "4 GB"),
    ],
)
def test_bad_sandbox_setting_names_its_cause_and_no_secret(read, name, typed, cause):
    with pytest.raises(SetupError, match=f"{name}: .*{cause}") as raised:
        read(**{name: typed})
    assert "hunter2" not in str(raised.value)


def test_repositories_branch_and_set_up_as_people_type_them(read):
    settings = read(
        toml=b'[channels.one]\nrepository = "/srv/my app"\nsetup = false\n'
        b'[channels.two]\nrepositories = ["/a", "/b#next"]\nsetup = ["make", "make test"]',
        AGENT_REPOSITORY="https://a.test/x.git git@a.test:y.git#refs/heads/v2, /z,",
        AGENT_BRANCH=" release/1.0 ",
    )
    assert settings.repositories == ("https://a.test/x.git", "git@a.test:y.git#v2", "/z")
    assert settings.branch == "release/1.0"
    one, two = (settings.for_channel("C1", name) for name in ("one", "two"))
    assert (one.repositories, one.setup) == (("/srv/my app",), "none")
    assert (two.repositories, two.setup) == (("/a", "/b#next"), "make\nmake test")


@pytest.mark.parametrize("name", ["--upload-pack=x", "a b", "a..b", "a:b", "main^"])
def test_what_is_no_branch_is_refused(read, name):
    with pytest.raises(SetupError, match="AGENT_BRANCH: expected a branch"):
        read(AGENT_BRANCH=name)


def test_password_in_a_repositorys_address_is_refused_and_not_repeated(read):
    with pytest.raises(SetupError, match="keep credentials out") as refusal:
        read(AGENT_REPOSITORY="/a,https://me:hunter22@a.test/x.git")
    assert "hunter22" not in str(refusal.value)


def test_github_token_is_masked_and_the_agents_only_if_named(read):
    own = read(GITHUB_TOKEN="of-the-listener")
    assert (own.known_secrets, own.secrets_for_agent) == (("of-the-listener",), {})
    shared = read(GITHUB_TOKEN="of-the-listener", AGENT_SECRETS="GITHUB_TOKEN")
    assert shared.secrets_for_agent == {"GITHUB_TOKEN": "of-the-listener"}


@pytest.mark.parametrize(
    ("api", "web"),
    [
        ("", "https://github.com"),
        ("https://api.corp.test/api/v3/", "https://api.corp.test"),
        ("https://api.corp.ghe.com/", "https://corp.ghe.com"),
    ],
)
def test_githubs_git_host_follows_from_its_api(read, api, web):
    assert read(GITHUB_API_URL=api).github_url == web


def test_user_groups_may_ask_and_approve(read):
    settings = read(
        SLACK_APPROVERS="<!subteam^S012AB3CD|@oncall>, U012AB3CD",
        SLACK_ALLOWED_USERS="s0987654321 <!subteam^S012AB3CD>",
    )
    assert settings.approvers == ("S012AB3CD", "U012AB3CD")
    assert settings.allowed_users == ("S0987654321", "S012AB3CD")
