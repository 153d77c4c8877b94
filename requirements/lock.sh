#!/usr/bin/env bash
# Regenerate the lock files from pyproject.toml. Needs uv, and passes it any arguments:
#
#   requirements/lock.sh                       keep every pin that still fits
#   requirements/lock.sh --upgrade-package X   move one
#
# Each tier contains the one before it, at the same versions: light, agent, dev.
# The tests' services are locked apart.
set -euo pipefail
cd "$(dirname "$0")/.."

lock() {
  uv pip compile --quiet --universal --python-version "$(<.python-version)" --no-annotate \
    --custom-compile-command requirements/lock.sh --output-file "requirements/$1.txt" "${@:2}"
}

lock dev pyproject.toml --group dev "$@"
lock agent pyproject.toml --constraints requirements/dev.txt
lock light --group light --constraints requirements/dev.txt
lock services --group services "$@"
