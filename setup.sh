#!/usr/bin/env bash
# Build the Python environment in $SLACK_LISTENER_VENV (default ~/.venvs/slack-listener).
#
#   setup.sh [light | agent | dev]
#
# light  what an idle tick needs; the default in a cloud run, whose sandbox is new every minute
# agent  light and the OpenHands SDK; the default everywhere else
# dev    agent and the test tools
#
# Checkouts and runs share the environment, so it holds dependencies only, never this project.
# Every tick comes through here: when nothing changed, only shell builtins run.
set -euo pipefail

root=${BASH_SOURCE[0]}
[[ $root == /* ]] || root=$PWD/$root
root=${root%/*}

venv=${SLACK_LISTENER_VENV:-~/.venvs/slack-listener}
[[ $venv != \~/* ]] || venv=~/${venv:2}
[[ $venv == /* ]] || venv=$PWD/$venv
installed=$venv/installed.txt # a copy of the last lock file that was installed to the end
unfinished=$venv/unfinished   # the pins that an installer is working on, or died on

fail() {
  echo "slack-listener: $*" >&2
  exit 1
}

# Is this tier installed, or a larger one, which contains it?
has_tier() {
  [[ -x $venv/bin/python && -f $installed ]] || return 1
  local tier lock
  for tier in dev agent light; do
    lock=$root/requirements/$tier.txt
    [[ -f $lock && $(<"$lock") == "$(<"$installed")" ]] && return 0
    [[ $tier != "$1" ]] || return 1
  done
}

# Cron's PATH leaves out the places where uv and newer Pythons usually live.
find_uv() {
  PATH=$PATH:~/.local/bin:~/.cargo/bin:/usr/local/bin:/opt/homebrew/bin command -v uv
}

# Each candidate is run, because a pyenv shim can exist and still fail.
find_python() {
  local candidate
  for candidate in "$venv/bin/python" python3.12 python3.13 python3 python3.14 \
    {~/.local,/usr/local,/opt/homebrew}/bin/python3.1[2-9] \
    "${PYENV_ROOT:-$(echo ~)/.pyenv}"/versions/3.1[2-9]*/bin/python3; do
    "$candidate" -Ic 'import sys; assert sys.version_info >= (3, 12); print(sys.executable)' \
      2>/dev/null && return
  done
  [[ -n $uv ]] && "$uv" python find --no-project --system '>=3.12' 2>/dev/null
}

install_packages() {
  local lock=$1 repair=$2
  if [[ -n $uv ]]; then
    "$uv" pip install --quiet --python "$venv/bin/python" --compile-bytecode --no-deps \
      ${repair:+--reinstall} --requirements "$lock"
    return
  fi
  # Borrowing the base Python's pip saves the seconds that installing another would take.
  local with_pip
  with_pip=$(readlink -f "$venv/bin/python")
  if ! "$with_pip" -Ic 'import pip' 2>/dev/null; then
    with_pip=$venv/bin/python
    "$with_pip" -Im ensurepip >/dev/null ||
      fail "this Python has no pip. Install uv, or your system's python3-venv package."
  fi
  "$with_pip" -Im pip --python "$venv/bin/python" install --quiet --disable-pip-version-check \
    --no-deps ${repair:+--ignore-installed} --requirement "$lock"
}

install_tier() {
  local lock=$root/requirements/$1.txt uv python repair=
  uv=$(find_uv) || uv=
  python=$(find_python) || fail "Python 3.12 or newer is needed, and none was found." \
    "Install it with your package manager or with 'uv python install 3.12', then run this again."
  mkdir -p "$venv" 2>/dev/null && [[ -w $venv ]] ||
    fail "cannot write to $venv. Set SLACK_LISTENER_VENV to a folder of your own."

  # The lock belongs to the open file, so it lasts until this shell and its installer are gone.
  # macOS has no flock command.
  exec 9>"$venv/setup.lock"
  "$python" -Ic 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX)'
  has_tier "$1" && return

  echo "slack-listener: installing the $1 dependencies in $venv" >&2
  # An installer that died may have left a package that only looks whole.
  [[ ! -e $unfinished ]] || repair=yes
  # Adding a tier leaves the smaller one untouched, and ticks can go on using it.
  if has_tier light; then
    grep -vxFf "$installed" "$lock" >"$unfinished"
  else
    rm -f "$installed"
    cp "$lock" "$unfinished"
  fi
  if [[ $python != "$venv/bin/python" ]]; then
    rm -f "$venv"/bin/python{,3,3.*}
    "$python" -Im venv --without-pip "$venv"
  fi
  install_packages "$unfinished" "$repair" >&2 || fail "set-up failed; the next run tries again."
  cp "$lock" "$unfinished"
  mv "$unfinished" "$installed"
}

set_up() {
  local tier=agent
  [[ -z ${AUTOMATION_RUN_ID:-} || -n ${AGENT_SERVER_URL:-} ]] || tier=light
  tier=${1:-$tier}
  [[ -f $root/requirements/$tier.txt ]] ||
    fail "there is no tier '$tier' here. Usage: setup.sh [light | agent | dev]"
  has_tier "$tier" || (install_tier "$tier")
}

# run.sh sources this file, which saves it a second shell.
[[ ${BASH_SOURCE[0]} != "$0" ]] || set_up "$@"
