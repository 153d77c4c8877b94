"""Every setting, once. The environment, the channel file and the reference page all use these."""

# ruff: noqa: RUF009  (`_setting` returns a dataclass field)
# fmt: off
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import urlsplit

from slack_listener.settings import network as network_rules
from slack_listener.settings import values as read
from slack_listener.settings.schedules import DeclaredSchedule
from slack_listener.times import DAY_SECONDS, HOUR_SECONDS


class Definition(NamedTuple):
    variable: str
    read: read.Reader[Any]
    meaning: str
    per_channel: bool
    secret: bool


def _setting(
    variable: str, reader: read.Reader[Any], default: object, meaning: str,
    *, per_channel: bool = False, secret: bool = False,
) -> Any:
    definition = Definition(variable, reader, meaning, per_channel, secret)
    return field(default=default, repr=not secret, metadata={"definition": definition})


def _channel_setting(variable: str, reader: read.Reader[Any], default: object, meaning: str) -> Any:
    return _setting(variable, reader, default, meaning, per_channel=True)


@dataclass(frozen=True)
class Settings:
    # Slack
    bot_token: str = _setting(
        "SLACK_BOT_TOKEN", read.token("xoxb-", "xoxe.xoxb-"), "",
        "The Slack app's bot token. Required.", secret=True)
    user_token: str = _setting(
        "SLACK_USER_TOKEN", read.token("xoxp-", "xoxe.xoxp-"), "",
        "A user token, for the search of scope `all-accessible`.", secret=True)
    app_token: str = _setting(
        "SLACK_APP_TOKEN", read.token("xapp-"), "",
        "An app-level token. With it, a listening tick also opens Socket Mode.", secret=True)
    api_url: str = _setting(
        "SLACK_API_URL", read.url, "https://slack.com/api/", "Slack's Web API.")
    reads_per_minute: int = _setting(
        "SLACK_READS_PER_MINUTE", read.count(1), 50,
        "Slack's limit for history calls, and again for replies calls.")

    # Finding requests
    scope: str = _setting(
        "SLACK_CHANNEL_SCOPE",
        read.choice("single", "list", "all-public", "all-joined", "all-accessible"), "",
        "`single`, `list`, `all-public` (the public channels that the bot has joined), `all-joined`"
        " (private ones too) or `all-accessible` (those, and search, with a user token). Unset: the"
        " channels named below, or else `all-public`.")
    channel_id: str = _setting(
        "SLACK_CHANNEL_ID", read.channel, "", "One channel: its id, `#name` or link.")
    channel_ids: tuple[str, ...] = _setting(
        "SLACK_CHANNEL_IDS", read.several(read.channel), (), "Several channels.")
    direct_messages: bool = _setting(
        "SLACK_DIRECT_MESSAGES", read.flag, False,
        "Answer direct messages: one to one without a trigger, and in a group with one.")
    phrases: tuple[str, ...] = _channel_setting(
        "SLACK_TRIGGER_PHRASES", read.several(read.text, separators=r"[,，\n]"), (),
        "Comma-separated trigger phrases. A mention of the bot always triggers.")
    trigger: str = _channel_setting(
        "SLACK_TRIGGER", read.choice("mention", "all", "bots"), "mention",
        "`mention` (or a phrase); `all` top-level messages; or those of the allowed `bots`, while"
        " people need the mention.")
    trigger_reactions: tuple[str, ...] = _channel_setting(
        "SLACK_TRIGGER_REACTIONS", read.several(read.emoji), (),
        "Emoji that ask about the message that they are put on.")
    require_trigger: bool = _channel_setting(
        "SLACK_REQUIRE_TRIGGER", read.flag, False,
        "Threads start muted: follow-ups need the trigger until `!unmute`.")
    allowed_users: tuple[str, ...] = _channel_setting(
        "SLACK_ALLOWED_USERS", read.several(read.account_or_members), ("members",),
        "Who may ask, by user id or user-group id. `members` stands for the workspace's full"
        " members; guests, other companies' users and bots count only when listed.")
    allowed_bots: tuple[str, ...] = _channel_setting(
        "SLACK_ALLOWED_BOTS", read.several(read.account), (),
        "Bots that may ask as well, by bot id or user id.")
    requests_per_hour: int = _channel_setting(
        "SLACK_REQUESTS_PER_HOUR", read.count(1), 60, "Turns that one person or bot may start.")
    lookback_minutes: float = _setting(
        "SLACK_POLL_LOOKBACK_MINUTES", read.number(0, 43_200), 15,
        "How far back a channel's first scan goes.")
    catch_up_hours: float = _setting(
        "SLACK_CATCH_UP_HOURS", read.number(0.1, 8760), 24,
        "Missed requests up to this age run; older ones get one short notice.")
    horizon_hours: float = _setting(
        "SLACK_THREAD_HORIZON_HOURS", read.number(0, 8760), 72,
        "Triggers are found under any parent this young.")
    follow_days: float = _setting(
        "SLACK_FOLLOW_DAYS", read.number(0, 365), 14,
        "How long a quiet thread that the agent answered is still read.")

    # Answering
    reply_mode: str = _channel_setting(
        "SLACK_REPLY_MODE", read.choice("none", "thread", "thread+reaction"), "thread",
        "`none` (post nothing), `thread`, or `thread+reaction`.")
    ack_reaction: str = _setting(
        "SLACK_ACK_REACTION", read.emoji, "eyes", "Marks a request as seen.")
    done_reaction: str = _setting(
        "SLACK_DONE_REACTION", read.emoji, "white_check_mark", "Marks it as answered.")
    fail_reaction: str = _setting(
        "SLACK_FAIL_REACTION", read.emoji, "warning", "Marks it as failed.")
    progress: str = _channel_setting(
        "SLACK_PROGRESS", read.choice("cards", "text", "off"), "cards",
        "Show progress as `cards`, as one edited `text` message, or `off`.")
    file_limit_mb: float = _setting(
        "SLACK_FILE_LIMIT_MB", read.number(0, 1000), 20, "The largest file taken or sent.")

    # What the agent sees
    thread_context: bool = _channel_setting(
        "SLACK_INCLUDE_THREAD_CONTEXT", read.flag, True, "Show it the thread's other messages.")
    channel_recent: int = _channel_setting(
        "SLACK_INCLUDE_CHANNEL_RECENT", read.count(0, 200), 0,
        "Show it this many earlier messages of the channel.")
    resolve_user_ids: bool = _setting(
        "SLACK_RESOLVE_USER_IDS", read.flag, True, "Show it names in place of user ids.")
    history_tool: bool = _channel_setting(
        "SLACK_HISTORY_TOOL", read.flag, False, "Give it the read-only `slack` tool.")
    history_channels: tuple[str, ...] = _channel_setting(
        "SLACK_HISTORY_CHANNELS", read.several(read.channel), (),
        "Public channels that the tool may read as well.")
    history_cross_channel_users: tuple[str, ...] = _setting(
        "SLACK_HISTORY_CROSS_CHANNEL_USER_IDS", read.several(read.account), (),
        "Who may have it read other channels, from a direct message.")
    history_allowed_channels: tuple[str, ...] = _setting(
        "SLACK_HISTORY_ALLOWED_CHANNELS", read.several(read.channel), (),
        "The only other channels that it may then read. Unset: any that the bot is in.")

    # The agent
    model: str = _channel_setting(
        "LLM_MODEL", read.text, "",
        "The model. Required, except on the runner. `LLM_API_KEY`, `LLM_BASE_URL` and other"
        " `LLM_*` variables go to the SDK as they are.")
    instructions: str = _channel_setting(
        "AGENT_INSTRUCTIONS", read.text, "", "Standing instructions for new conversations.")
    skills: tuple[Path, ...] = _channel_setting(
        "AGENT_SKILLS", read.several(read.path, separators=r"[,\n]"), (),
        "Skill folders, each with a `SKILL.md`.")
    mcp_servers: Mapping[str, Mapping[str, Any]] | None = _channel_setting(
        "AGENT_MCP_SERVERS", read.mcp_servers, None,
        "MCP servers by name, as JSON. `${NAME}` stands for one of `AGENT_SECRETS`.")
    secrets: tuple[str, ...] = _channel_setting(
        "AGENT_SECRETS", read.secret_names, (),
        "Names of the secret variables that every command of the agent's gets.")
    env: Mapping[str, str] | None = _channel_setting(
        "AGENT_ENV", read.assignments, None,
        "Plain variables for its commands, such as `CI=true,TZ=UTC`. In the channel file, a table.")
    network: tuple[str, ...] = _channel_setting(
        "AGENT_NETWORK", network_rules.read, ("public",),
        "What its commands may reach: hosts, `*.domain`s, `host:port`s and `public` (every public"
        " address); or `none`; or `host` for all that this machine can.")
    backend: str = _setting(
        "AGENT_BACKEND", read.choice("embedded", "server"), "embedded",
        "Run turns on this machine (`embedded`), or on an agent-`server`.")
    server_urls: tuple[str, ...] = _setting(
        "AGENT_SERVER_URLS", read.several(read.url), (),
        "The agent-servers. Unset: the runner's own.")
    server_key: str = _setting(
        "AGENT_SERVER_API_KEY", read.text, "", "Their session key.", secret=True)
    confinement: bool = _setting(
        "AGENT_CONFINEMENT", read.flag, True, "`off` says that the machine itself is the sandbox.")
    read_paths: tuple[Path, ...] = _setting(
        "AGENT_READ_PATHS", read.several(read.path, separators=r"[,\n]"), (),
        "More folders that a confined agent may read and run from, such as a toolchain.")
    memory_mb: float = _setting(
        "AGENT_MEMORY_MB", read.megabytes, 4000,
        "The memory that one thread's commands may use. `8 GB` is understood too.")
    max_processes: int = _setting(
        "AGENT_MAX_PROCESSES", read.count(16), 2048,
        "The processes that one thread's commands may run at once, counting their own threads.")
    disk_mb: float = _setting(
        "AGENT_DISK_MB", read.megabytes, 20_000, "The space that one thread's files may take.")
    max_parallel: int = _setting(
        "AGENT_MAX_PARALLEL", read.count(1, 256), 10,
        "Turns that one tick runs at once. The last quarter is kept for people who have none"
        " running.")
    timeout_minutes: float = _channel_setting(
        "AGENT_TIMEOUT_MINUTES", read.number(0.01), 30, "Working time allowed to one turn.")

    # Repositories
    repositories: tuple[str, ...] = _channel_setting(
        "AGENT_REPOSITORY", read.repositories, (),
        "The git repositories that each thread gets. `address#branch` gives one its own branch."
        " In the channel file, `repository` means the same.")
    branch: str = _channel_setting(
        "AGENT_BRANCH", read.branch, "",
        "The branch that threads start from. Unset: each repository's default.")
    setup: str = _channel_setting(
        "AGENT_SETUP", read.script, "",
        "A command that installs dependencies before a thread's first turn, or `none`. Unset: each"
        " repository's `.openhands/setup.sh`.")
    pull_requests: bool = _channel_setting(
        "AGENT_PULL_REQUESTS", read.flag, True,
        "Give the agent the `pull_request` tool, where there is a repository.")
    github_token: str = _setting(
        "GITHUB_TOKEN", read.one_word, "",
        "The listener's token for cloning, pushing and pull requests. The agent gets it only if"
        " `AGENT_SECRETS` names it.", secret=True)
    github_api_url: str = _setting(
        "GITHUB_API_URL", read.base_url, "https://api.github.com",
        "GitHub's API. For Enterprise Server, `https://HOST/api/v3`.")

    # Approvals and budgets
    approval: str = _channel_setting(
        "AGENT_APPROVAL", read.choice("risky", "always", "never"), "",
        "Which actions wait for approval: `risky`, `always` or `never`. Unset: `risky` in a"
        " bubblewrap sandbox, else `always`.")
    never_ask: tuple[str, ...] = _channel_setting(
        "AGENT_NEVER_ASK", read.several(read.text, separators=r"[,\n]"), (),
        "Tools, and commands by their first words, that need no approval.")
    always_ask: tuple[str, ...] = _channel_setting(
        "AGENT_ALWAYS_ASK", read.several(read.text, separators=r"[,\n]"), (),
        "Tools, and commands by their first words, that always need approval.")
    approvers: tuple[str, ...] = _channel_setting(
        "SLACK_APPROVERS", read.several(read.account_or_group), (),
        "Who decides, by user id or user-group id. Unset: the person whose request led to the"
        " action.")
    approval_hours: float = _channel_setting(
        "AGENT_APPROVAL_HOURS", read.number(0.0001, 336), 24,
        "After this long, an undecided action is refused.")
    turn_budget_usd: float = _channel_setting(
        "AGENT_TURN_BUDGET_USD", read.number(), 10, "The most that one turn may cost.")
    daily_budget_usd: float = _channel_setting(
        "AGENT_DAILY_BUDGET_USD", read.number(), 100, "The most per channel and UTC day.")
    turn_budget_tokens: int = _channel_setting(
        "AGENT_TURN_BUDGET_TOKENS", read.count(), 5_000_000,
        "The cap on a turn, for a model without a price.")
    daily_budget_tokens: int = _channel_setting(
        "AGENT_DAILY_BUDGET_TOKENS", read.count(), 50_000_000,
        "The cap per channel and UTC day, for a model without a price.")

    # Running
    state_dir: Path = _setting(
        "SLACK_STATE_DIR", read.path, Path("~/.local/state/slack-listener"),
        "The database, the log and the threads' folders; one per listener. The default follows"
        " `XDG_STATE_HOME`.")
    config_file: Path | None = _setting(
        "SLACK_LISTENER_CONFIG", read.path, None, "A TOML file of settings by channel.")
    lease_seconds: float = _setting(
        "SLACK_LEASE_SECONDS", read.number(1, 3600), 60,
        "How long after a tick freezes, or dies on another machine, its threads are taken over.")
    listen_seconds: float | None = _setting(
        "SLACK_LISTEN_SECONDS", read.number(), None,
        "Listen for this long, then end when the turns do; 0 is one scan. Unset: until the next"
        " tick takes over, or while busy until five quiet minutes have passed; in a cloud run, 0.")
    audit_days: float = _setting(
        "SLACK_AUDIT_DAYS", read.number(1, 3660), 90, "How long the audit record is kept.")
    log_format: str = _setting(
        "SLACK_LOG_FORMAT", read.choice("text", "json"), "text", "`text` or `json`.")
    heartbeat_url: str = _setting(
        "SLACK_HEARTBEAT_URL", read.url, "",
        "Fetched by every healthy tick, so that a monitor notices when they stop.", secret=True)

    # Only a channel's table in the channel file can give these.
    schedules: tuple[DeclaredSchedule, ...] = ()

    # Gathered while loading.
    env_file: Path | None = None
    private_paths: tuple[Path, ...] = ()  # No sandbox sees these, nor the state and the settings.
    llm: Mapping[str, str] = field(default_factory=dict, repr=False)
    agent_secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    known_secrets: tuple[str, ...] = field(default=(), repr=False)
    overrides: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    @property
    def channels(self) -> tuple[str, ...]:
        """The channels named by id or `#name`."""
        return tuple(dict.fromkeys(filter(None, (self.channel_id, *self.channel_ids))))

    @property
    def searches(self) -> bool:
        return self.scope == "all-accessible"

    @property
    def reads_all_joined(self) -> bool:
        return self.scope in ("all-joined", "all-accessible")

    @property
    def all_phrases(self) -> tuple[str, ...]:
        """The trigger phrases of every channel."""
        return tuple(dict.fromkeys(phrase for each in self.variants for phrase in each.phrases))

    @property
    def all_secret_names(self) -> tuple[str, ...]:
        """The names of the agent's secrets in every channel."""
        return tuple(dict.fromkeys(name for each in self.variants for name in each.secrets))

    @property
    def secrets_for_agent(self) -> dict[str, str]:
        """The values of the secrets that these settings name, and no other channel's."""
        return {name: self.agent_secrets[name] for name in self.secrets}

    @property
    def github_url(self) -> str:
        """Where GitHub serves its repositories. GITHUB_TOKEN is offered to no other git host."""
        api = urlsplit(self.github_api_url)
        return f"{api.scheme}://{api.netloc if api.path else api.netloc.removeprefix('api.')}"

    @property
    def file_limit_bytes(self) -> int:
        return int(self.file_limit_mb * 1_000_000)

    @property
    def catch_up_seconds(self) -> float:
        return self.catch_up_hours * HOUR_SECONDS

    @property
    def settle_seconds(self) -> float:
        """A post that Slack has accepted may take this long to show."""
        return self.lease_seconds / 6

    @property
    def horizon_seconds(self) -> float:
        return self.horizon_hours * HOUR_SECONDS

    @property
    def follow_seconds(self) -> float:
        return self.follow_days * DAY_SECONDS

    @property
    def retention_seconds(self) -> float:
        """How long a quiet thread's record is kept: past every window that could find it again."""
        return max(self.follow_seconds, self.horizon_seconds, self.catch_up_seconds) + DAY_SECONDS

    @property
    def variants(self) -> list[Self]:
        """These settings, then each channel's own."""
        return [self, *map(self.for_channel, self.overrides)]

    def for_channel(self, channel: str, name: str = "") -> Self:
        changes = {**self.overrides.get(f"#{name}", {}), **self.overrides.get(channel, {})}
        return replace(self, **changes) if changes else self


DEFINITIONS: dict[str, Definition] = {
    each.name: each.metadata["definition"] for each in fields(Settings) if each.metadata
}
