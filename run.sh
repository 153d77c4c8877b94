#!/usr/bin/env bash
# Run slack-listener from any directory, setting it up first if need be.
#
#   run.sh [agent_poll.py]   one tick: this is the cron line
#   run.sh agent_event.py    one tick for an event that the automation runner pushed
#   run.sh VERB ...          the command line; see run.sh --help
#   run.sh wake ID           push mode, on the runner: start the poll behind the events
#   run.sh test [ARGS]       lint, types, layers, then pytest with ARGS; --long runs every test
#   run.sh bench [NAME ...]  the benchmarks; see run.sh bench --help
#   run.sh docs [demo]       write the settings reference, or the demo's picture
set -euo pipefail

self=${BASH_SOURCE[0]}
[[ ! -L $self ]] || self=$(readlink -f "$self")
[[ $self == */* ]] || self=./$self
source "${self%/*}/setup.sh"

case ${1:-} in
  test | bench) set_up dev ;;
  relay | wake) set_up light ;;
  *) set_up ;;
esac

unset PYTHONHOME
export PYTHONPATH=$root/scripts SLACK_LISTENER_VENV=$venv
python=("$venv/bin/python" -P) # -P keeps the working directory off sys.path

case ${1:-agent_poll.py} in
  agent_poll.py | agent_event.py)
    exec "${python[@]}" "$root/scripts/${1:-agent_poll.py}" "${@:2}"
    ;;
  wake)
    exec "${python[@]}" -m slack_listener.runner.wake "${@:2}"
    ;;
  test)
    cd "$root"
    PYTHONPATH+=:$root # The process that the tests fork their ticks from imports their fittings.
    "$venv/bin/ruff" check
    "$venv/bin/ruff" format --check
    "$venv/bin/mypy"
    "$venv/bin/lint-imports"
    # Tests wait about as much as they work, so two cores keep six workers going.
    exec "${python[@]}" -m pytest --numprocesses 6 --dist loadgroup "${@:2}"
    ;;
  bench)
    PYTHONPATH+=:$root
    exec "${python[@]}" -m tests.benchmarks "${@:2}"
    ;;
  docs)
    exec "${python[@]}" "$root/docs/generate.py" "${@:2}"
    ;;
  *)
    exec "${python[@]}" -m slack_listener "$@"
    ;;
esac
