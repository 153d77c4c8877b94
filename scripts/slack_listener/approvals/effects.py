"""What one simple command would do that is worth a person's approval."""

import re
from collections.abc import Collection, Sequence

from slack_listener.shell_syntax import COMPUTED, Command


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


USUAL_DEFAULT_BRANCHES = names("main master trunk")
# These stand for a client that is not known. No entry of a channel's list can name them.
ANY_CLIENT, ANY_FILE_CLIENT = "any client", "any file client"
FILE_DATABASE_CLIENTS = names("sqlite3 sqlite duckdb") | {ANY_FILE_CLIENT}
DATABASE_CLIENTS = (
    FILE_DATABASE_CLIENTS
    | {ANY_CLIENT}
    | names(
        "psql pgcli mysql mariadb mycli sqlcmd sqlplus usql clickhouse clickhouse-client cockroach"
        " cqlsh snowsql trino bq mongo mongosh redis-cli valkey-cli dbshell"
    )
)
DESTRUCTIVE_QUERY = re.compile(
    r"\b(drop\s++(table|database|schema|index|view|column|user|role|keyspace|materialized)"
    r"|truncate\s++\w++|delete\s++from|flushall|flushdb|dropdatabase|deletemany)\b|\.drop\(",
    re.IGNORECASE,
)

# These programs act elsewhere when one of the words is among their arguments.
_REMOTE_VERBS = {
    program: names(verbs)
    for programs, verbs in {
        "kubectl oc helm": "delete drain uninstall",
        "terraform tofu terragrunt pulumi cdk": "destroy apply up deploy",
        "aws gcloud gsutil az bq": "delete terminate rm rb",
        "gh glab": "delete merge",
        "docker podman": "prune push",
        "npm pnpm yarn cargo uv poetry hatch": "publish unpublish",
        "twine": "upload",
        "gem": "push yank",
        "mysqladmin": "drop",
    }.items()
    for program in programs.split()
}
_MACHINE_PROGRAMS = names("sudo doas shutdown reboot poweroff halt mkfs wipefs shred")
PROGRAMS = frozenset(
    {
        *_REMOTE_VERBS,
        *DATABASE_CLIENTS,
        *_MACHINE_PROGRAMS,
        *names("git dropdb curl wget rm dd find ssh"),
    }
)

# Without a sandbox, text that is only written may later be run with nothing around it. Every
# repetition is bounded or possessive, so that a search takes linear time.
DESTRUCTIVE_TEXT = re.compile(
    r"\brm\s++(-[fr]{2,9}|-r\s++-f|-f\s++-r|--recursive\s++--force|--force\s++--recursive)\b"
    r"|\bsudo\s++rm\b|\bmkfs\.\w|\bdd\b.{0,100}of=/dev/(?!null)"
    r"|\b(curl|wget)\b[^|]{0,200}+\|\s*+(ba)?sh\b"
    r"|\b(eval|exec|os\.system|subprocess\.(call|run|popen|check_output|check_call))\s*+\(",
    re.IGNORECASE,
)

_GIT_OPTIONS_WITH_VALUES = names("-C -c --git-dir --work-tree --namespace --config-env")
_PUSH_OPTIONS_WITH_VALUES = names("-o --push-option --repo --receive-pack --exec")
_TEXT_OPTIONS = names("-t --title -b --body -m --message --search -S --label")
_WIDE_PUSH = re.compile(r"-[a-z]{0,9}[fd]|--(for|de|mi|pru|al|br)")  # Git takes any unique start.
_HTTP_OPTIONS_WITH_VALUES = names(
    "-X --request --method -H --header -d --data --data-raw --data-binary --json -u --user -b"
    " --cookie -o --output -O -w --write-out -m --max-time -e --referer -A --user-agent"
)
_HTTP_DELETE = re.compile(r"(?i)(^| )(-[a-z]{0,9}X ?|--(request|method)[ =])DELETE\b")
_LOOPBACK = re.compile(rf"(https?://)?(localhost|127\.0\.0\.1|\[::1])(:[\d{COMPUTED}]+)?([/?]|$)")
_DRY_RUNS = names("--help --dry-run --dry-run=client --dry-run=server --dryrun")


def base_name(path: str) -> str:
    return path.rpartition("/")[2]


def operands(arguments: Sequence[str], options_with_values: Collection[str] = ()) -> list[str]:
    return [
        word
        for before, word in zip(["", *arguments], arguments, strict=False)
        if not word.startswith("-") and before not in options_with_values
    ]


def is_database_client(words: Sequence[str]) -> bool:
    return base_name(words[0]) in DATABASE_CLIENTS or "dbshell" in words[1:3]


def acts_elsewhere(command: Command, default_branches: Collection[str]) -> bool:
    """Whether it changes something that no sandbox holds."""
    program, arguments = base_name(command.words[0]), command.words[1:]
    if program == "git":
        verb, rest = _git_verb(arguments)
        return verb == "push" and _is_risky_push(rest, default_branches)
    if is_database_client(command.words) and program not in FILE_DATABASE_CLIENTS:
        return _has_destructive_query(command) or _has_remote_verb(program, arguments)
    if program in ("curl", "wget"):
        return _deletes(arguments) and not _is_all_loopback(arguments)
    if program in ("gh", "glab") and (_deletes(arguments) or _releases(arguments)):
        return True
    return program == "dropdb" or _has_remote_verb(program, arguments)


def destroys_locally(command: Command) -> bool:
    """Whether it harms the machine that it runs on, which in a sandbox is the thread's own."""
    program, arguments = base_name(command.words[0]), command.words[1:]
    match program:
        case "rm":
            is_recursive = _has_flag(arguments, "rR", "--recursive")
            return is_recursive and _has_flag(arguments, "f", "--force")
        case "git":
            verb, rest = _git_verb(arguments)
            is_forced_clean = verb == "clean" and _has_flag(rest, "f", "--force")
            return is_forced_clean or (verb == "reset" and "--hard" in rest)
        case "dd":
            return any(each.startswith("of=/dev/") and each != "of=/dev/null" for each in arguments)
        case "find":
            return "-delete" in arguments
    if program in FILE_DATABASE_CLIENTS:
        return _has_destructive_query(command)
    return program.partition(".")[0] in _MACHINE_PROGRAMS


def _has_destructive_query(command: Command) -> bool:
    return any(map(DESTRUCTIVE_QUERY.search, [" ".join(command.words), *command.inputs]))


def _has_remote_verb(program: str, arguments: Sequence[str]) -> bool:
    verbs = _REMOTE_VERBS.get(program)
    if not verbs or not _DRY_RUNS.isdisjoint(arguments):
        return False
    words = operands(arguments, _TEXT_OPTIONS)
    if program in ("docker", "podman") and {"volume", "rm"} <= set(words):
        return True
    if "run" in words[:1] and program in ("uv", "poetry", "hatch", "cargo"):
        return False  # The other words are those of the program that it runs.
    if program in ("aws", "az"):  # Their verbs are compounds, such as `terminate-instances`.
        words = [each.partition("-")[0] for each in words]
    return "-destroy" in arguments or any(each in verbs for each in words)


def _deletes(arguments: Sequence[str]) -> bool:
    return bool(_HTTP_DELETE.search(" ".join(arguments)))


def _releases(arguments: Sequence[str]) -> bool:
    return operands(arguments, ("-R", "--repo"))[:2] == ["release", "create"]


def _is_all_loopback(arguments: Sequence[str]) -> bool:
    """Any word that is not known to be an option's value may be an address."""
    words = operands(arguments, _HTTP_OPTIONS_WITH_VALUES)
    addresses = [each for each in words if each != "DELETE"]  # It follows `-sX`, for one.
    return bool(addresses) and all(map(_LOOPBACK.match, addresses))


def _has_flag(arguments: Sequence[str], letters: str, long_form: str) -> bool:
    short = (each for each in arguments if each.startswith("-") and not each.startswith("--"))
    return long_form in arguments or any(letter in each for each in short for letter in letters)


def _git_verb(arguments: Sequence[str]) -> tuple[str, Sequence[str]]:
    at = 0
    while at < len(arguments) and arguments[at].startswith("-"):
        at += 2 if arguments[at] in _GIT_OPTIONS_WITH_VALUES else 1
    return "".join(arguments[at : at + 1]), arguments[at + 1 :]


def _is_risky_push(arguments: Sequence[str], default_branches: Collection[str]) -> bool:
    """Only a plain push to a named branch, other than the default one, is safe."""
    if {"--dry-run", "-n", "--help"} & set(arguments):
        return False
    refspecs = operands(arguments, _PUSH_OPTIONS_WITH_VALUES)[1:]
    if not refspecs or any(map(_WIDE_PUSH.match, arguments)):
        return True
    for refspec in refspecs:
        branch = refspec.rpartition(":")[2].removeprefix("refs/").removeprefix("heads/")
        is_unknown = branch.upper() in ("", "HEAD", "@") or re.search(f"[*{{{COMPUTED}]", branch)
        is_default = branch in USUAL_DEFAULT_BRANCHES or branch in default_branches
        if refspec.startswith(("+", ":")) or is_unknown or is_default:
            return True
    return False
