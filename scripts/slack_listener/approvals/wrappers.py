"""Programs that start other programs, and where in their arguments those begin."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile

from slack_listener.approvals import effects
from slack_listener.approvals.effects import base_name, names
from slack_listener.shell_syntax import COMPUTED, is_assignment

SHELLS = names("sh bash zsh dash ash ksh fish su source .")
REMOTE_LAUNCHERS = names("docker podman docker-compose kubectl oc heroku")

_WRAPPERS = names(
    "env sudo doas xargs parallel timeout time nice ionice nohup setsid stdbuf command builtin exec"
    " coproc flock chroot strace busybox watch npx bunx uvx xvfb-run sshpass dotenv"
)
# These run a command that follows one of the words.
_LAUNCHERS = names("uv poetry pipenv pdm hatch pipx conda bundle npm pnpm yarn aws-vault")
_LAUNCH_WORDS = names("run exec dlx")
_WITH_OWN_OPERAND = names("timeout flock chroot aws-vault")
_TAKING_A_LINE = names("env watch parallel flock")  # The command may come as one quoted word.
_ACCOUNT_OPTIONS = names("-u -g --user --group")
_FIND_ACTIONS = names("-exec -execdir -ok -okdir")
# Knowing these keeps their arguments from being taken for programs.
_EVERYDAY_PROGRAMS = names(
    "grep egrep fgrep rg ag echo printf sed awk cat ls wc head tail make pytest jest ruff mypy"
)
_PROGRAMS = effects.PROGRAMS | SHELLS | _WRAPPERS | _LAUNCHERS | _EVERYDAY_PROGRAMS

_INTERPRETER = re.compile(r"(python|node|ruby|perl|php|deno|bun)[\d.]*")
_SHELL_OPTIONS_WITH_VALUES = names("-o -O")
_SHELL_COMMAND_OPTION = re.compile(r"-[a-zA-Z]{0,9}c[a-zA-Z]{0,9}|--command")
_SSH_OPTION_WITH_VALUE = re.compile(r"-\w{0,9}[BbcDEeFIiJLlmOopRSWw]")


def runs_code(words: Sequence[str]) -> bool:
    """Whether it is another language's interpreter that is given code, and not a module's name."""
    return bool(_INTERPRETER.fullmatch(base_name(words[0]))) and "-m" not in _options(words[1:])


def script_of(words: Sequence[str]) -> Sequence[str]:
    """The file that a shell or an interpreter is given, and its arguments. Otherwise nothing."""
    if base_name(words[0]) not in SHELLS and not runs_code(words):
        return ()
    arguments = words[1:]
    operands = effects.operands(arguments, _SHELL_OPTIONS_WITH_VALUES)
    return arguments[arguments.index(operands[0]) :] if operands else ()


def shell_line(arguments: Sequence[str]) -> str | None:
    """The text that a shell is given with `-c`."""
    for at, word in enumerate(arguments):
        if _SHELL_COMMAND_OPTION.fullmatch(word):
            operands = effects.operands(arguments[at + 1 :], _SHELL_OPTIONS_WITH_VALUES)
            return operands[0] if operands else None
    return None


def ssh_line(arguments: Sequence[str]) -> str:
    """The text that the other machine's shell is given. Options may follow the host."""
    at, has_passed_host = 0, False
    while at < len(arguments) and (arguments[at].startswith("-") or not has_passed_host):
        has_passed_host = has_passed_host or not arguments[at].startswith("-")
        at += 2 if _SSH_OPTION_WITH_VALUE.fullmatch(arguments[at]) else 1
    return " ".join(arguments[at:])


def started_by(words: Sequence[str], listed: Collection[str]) -> Iterator[list[str]]:
    """The commands that this one starts, each with at least one word.

    Options are not known one by one, so a word that may be an option's value counts as a program
    only if it is a well-known one, or is `listed`.
    """
    program, arguments = base_name(words[0]), list(words[1:])
    if program == "find":
        yield from _find_actions(arguments)
    elif program == "git" and "foreach" in effects.operands(arguments)[:2]:
        yield ["sh", "-c", " ".join(arguments[arguments.index("foreach") + 1 :])]
    elif inner := _wrapped(program, arguments, listed):
        if " " in inner[0] and program in _TAKING_A_LINE:
            yield ["sh", "-c", " ".join(inner)]
        else:
            yield [*inner, COMPUTED] if program in ("xargs", "parallel") else inner


def _wrapped(program: str, arguments: list[str], listed: Collection[str]) -> list[str]:
    if program in _LAUNCHERS or program in REMOTE_LAUNCHERS:
        launches = (at for at, each in enumerate(arguments) if each in _LAUNCH_WORDS)
        arguments = arguments[next(launches, len(arguments)) + 1 :]
    elif _INTERPRETER.fullmatch(program) and "-m" in arguments:
        return arguments[arguments.index("-m") + 1 :]
    elif program not in _WRAPPERS:
        return []
    if program == "command" and arguments[:1] in (["-v"], ["-V"]):
        return []
    if program in REMOTE_LAUNCHERS:  # Its options, and the container's name, come in any order.
        starts = (at for at, each in enumerate(arguments) if _is_program(each, listed))
        return arguments[next(starts, len(arguments)) :]
    return arguments[_start_of_command(program, arguments, listed) :]


def _start_of_command(wrapper: str, arguments: Sequence[str], listed: Collection[str]) -> int:
    lacks_operand, option = wrapper in _WITH_OWN_OPERAND, ""
    for at, word in enumerate(arguments):
        if word.startswith("-") or is_assignment(word):
            option = word if word != "--" and "=" not in word else ""
            continue
        is_account = wrapper in ("sudo", "doas") and option in _ACCOUNT_OPTIONS
        if not (option or lacks_operand) or (_is_program(word, listed) and not is_account):
            return at
        if not option:
            lacks_operand = False
        option = ""
    return len(arguments)


def _find_actions(arguments: Sequence[str]) -> Iterator[list[str]]:
    inner: list[str] | None = None
    for word in [*arguments, ";"]:
        if inner is None:
            inner = [] if word in _FIND_ACTIONS else None
        elif word in (";", "+"):
            yield inner or ["true"]
            inner = None
        else:
            inner.append(word.replace("{}", COMPUTED))


def _is_program(word: str, listed: Collection[str]) -> bool:
    name = base_name(word.partition(" ")[0])
    return name in _PROGRAMS or name in listed or bool(_INTERPRETER.fullmatch(name))


def _options(arguments: Sequence[str]) -> Iterator[str]:
    """Those before the first operand."""
    return takewhile(lambda each: each.startswith("-"), arguments)
