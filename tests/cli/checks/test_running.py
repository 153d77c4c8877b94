import threading

from slack_listener.cli.checks.running import Task, start
from slack_listener.errors import SetupError
from slack_listener.findings import ok


def test_checks_run_side_by_side_and_report_in_order():
    second_has_run = threading.Event()

    def first():
        yield ok("first", str(second_has_run.wait(30)))

    def second():
        yield ok("second", "True")
        second_has_run.set()

    found = start([Task("first", first), Task("second", second)])
    assert [(each.check, each.text) for each in found] == [("first", "True"), ("second", "True")]


def test_check_that_hangs_or_breaks_fails_alone():
    released = threading.Event()

    def refuse():
        raise SetupError("Mend it.")

    tasks = [Task("hangs", lambda: [released.wait()][:0], 0.05), Task("refuses", refuse)]
    found = list(
        start([*tasks, Task("breaks", lambda: 1 / 0), Task("sound", lambda: [ok("", "")])])
    )
    released.set()
    assert [each.level for each in found] == ["fail", "fail", "fail", "ok"]
    assert "did not end" in found[0].text
    assert found[1].text == "Mend it."
    assert "ZeroDivisionError" in found[2].text
