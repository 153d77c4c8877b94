"""The path of `run.sh bench fix`, on a project that needs no download."""

import shlex

from tests.benchmarks import fix
from tests.support.listener import run


def test_mention_becomes_one_pull_request_with_no_approval(listener, github):
    files = {"app.py": "print(1 + 2)\n", "schema.sql": "DROP TABLE orders;\n"}
    first = [
        (run("cd repository && grep -rn 'DROP TABLE' ."), "schema.sql"),
        (fix.edit("app.py", "1 + 2", "2 + 2"), r"2 \+ 2"),
        (run(f"{fix.PYTHON} app.py && rm -rf build"), "^4"),
        (run(f"git commit -am {shlex.quote(fix.MESSAGE)}"), "1 file changed"),
        (fix.propose("It adds up."), "Opened"),
    ]
    second = [
        (run("cd /thread/work/repository && git rm schema.sql && git commit -m Tidy"), "Tidy"),
        (fix.propose("It adds up, and is tidy."), "Updated"),
    ]
    fix.play(listener, github, files, [first, second])
    branch = github.pulls[0]["head"]["ref"]
    changed = github.repositories["acme/project"].git("diff", "--name-status", "main", branch)
    assert changed.split() == ["M", "app.py", "D", "schema.sql"]
