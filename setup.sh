#!/usr/bin/env bash
# Build the Python environment in $SLACK_LISTENER_VENV (default ~/.venvs/slack-listener).
#
#   setup.sh [light | agent | dev | services]
#
# light     what an idle tick needs; the default in a cloud run, whose sandbox is always new
# agent     light and the OpenHands SDK; the default everywhere else
# dev       agent and the test tools, and `services` in a folder of that name inside
# services  the automation runner and an agent-server for the tests, which need their own SDK
#
# Checkouts and runs share the environment, so it holds dependencies only, never this project.
# Every tick comes through here: when nothing changed, only shell builtins run.
set -euo pipefail

root=${BASH_SOURCE[0]}
[[ $root == /* ]] || root=$PWD/$root
root=${root%/*}

version=$(<"$root/.python-version")
venv=${SLACK_LISTENER_VENV:-~/.venvs/slack-listener}
[[ $venv != \~/* ]] || venv=~/${venv:2}
[[ $venv == /* ]] || venv=$PWD/$venv
installed=$venv/installed.txt # a copy of the last lock file that was installed to the end
unfinished=$venv/unfinished   # the pins that an installer is working on, or died on
bubblewrap_tried=$venv/bubblewrap.log

fail() {
  echo "slack-listener: $*" >&2
  exit 1
}

# Is this tier installed, or a larger one, which contains it?
has_tier() {
  [[ -x $venv/bin/python$version && -f $installed ]] || return 1
  local tier lock tiers=(dev agent light)
  [[ $1 != services ]] || tiers=(services)
  for tier in "${tiers[@]}"; do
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
  local report="import sys; assert sys.version.startswith('$version.'); print(sys.executable)"
  for candidate in "$venv/bin/python" "python$version" python3 \
    {~/.local,/usr/local,/opt/homebrew}/bin/"python$version" \
    "${PYENV_ROOT:-$(echo ~)/.pyenv}/versions/$version"*/bin/python3; do
    "$candidate" -Ic "$report" 2>/dev/null && return
  done
  # uv finds one that it installed, or else downloads one.
  [[ -n $uv ]] && "$uv" run --quiet --no-project --python "$version" python -Ic "$report"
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
  python=$(find_python) || fail "Python $version is needed, and none was found." \
    "Install it, or install uv, which can download it. Then run this again."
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
    # Another Python's packages stay, as a tick from before the upgrade may be using them.
    rm -f "$venv"/bin/python{,3,3.*}
    # A Python that was built elsewhere would seek its library beside a link to it, and fail.
    "$(readlink -f "$python")" -Im venv --without-pip "$venv"
  fi
  install_packages "$unfinished" "$repair" >&2 || fail "set-up failed; the next run tries again."
  cp "$lock" "$unfinished"
  mv "$unfinished" "$installed"
}

# The agent's sandbox needs bubblewrap. It is tried for once, and a failure stops nothing: the
# listener falls back to Landlock, and `doctor` gives the command.
install_bubblewrap() {
  local as_root=() manager
  for manager in apt-get dnf zypper pacman apk ''; do
    ! command -v "$manager" >/dev/null || break
  done
  # With noclobber, only one of several racing set-ups makes the file.
  (set -C && : >"$bubblewrap_tried") 2>/dev/null && [[ -n $manager ]] || return 0
  if ((EUID != 0)); then
    as_root=(sudo -n)
    sudo -n true 2>/dev/null || return 0
  fi
  echo "slack-listener: installing bubblewrap with $manager" >&2
  case $manager in
    apt-get)
      "${as_root[@]}" apt-get -qq install -y bubblewrap ||
        { "${as_root[@]}" apt-get -qq update && "${as_root[@]}" apt-get -qq install -y bubblewrap; }
      ;;
    dnf | zypper) "${as_root[@]}" "$manager" install -y bubblewrap ;;
    pacman) "${as_root[@]}" pacman -S --noconfirm bubblewrap ;;
    apk) "${as_root[@]}" apk add bubblewrap ;;
  esac </dev/null >"$bubblewrap_tried" 2>&1 ||
    echo "slack-listener: that failed; see $bubblewrap_tried, and run doctor." >&2
}

is_cloud_run() {
  [[ -n ${AUTOMATION_RUN_ID:-} && -z ${AGENT_SERVER_URL:-} ]]
}

set_up() {
  local tier=agent
  ! is_cloud_run || tier=light
  tier=${1:-$tier}
  [[ -f $root/requirements/$tier.txt ]] ||
    fail "there is no tier '$tier' here. Usage: setup.sh [light | agent | dev | services]"
  has_tier "$tier" || (install_tier "$tier")
  # A cloud run's machine is new each time, so it would install bubblewrap for every request.
  if [[ $tier == agent || $tier == dev ]] && ! is_cloud_run && [[ ! -e $bubblewrap_tried ]]; then
    command -v bwrap >/dev/null || install_bubblewrap
  fi
  if [[ $tier == dev && -f $root/requirements/services.txt ]]; then
    SLACK_LISTENER_VENV=$venv/services bash "$root/setup.sh" services
  fi
}

# run.sh sources this file, which saves it a second shell.
[[ ${BASH_SOURCE[0]} != "$0" ]] || set_up "$@"
