import re

import pytest

from slack_listener import background, logs
from tests.support.listener import ROOT


def test_failure_reaches_the_waiter_and_the_handler():
    seen = []
    with pytest.raises(ZeroDivisionError):
        background.start("test", lambda: 1 / 0, on_failure=seen.append).result()
    assert [type(each) for each in seen] == [ZeroDivisionError]


def test_failure_that_nobody_handles_is_logged(tmp_path):
    logs.configure(tmp_path, as_json=False, mask=str, verbose=False)
    assert background.start("test", lambda: 1 / 0).exception()
    assert "ZeroDivisionError" in (tmp_path / logs.FILE_NAME).read_text()


def test_results_keep_their_order_and_a_failure_is_raised():
    assert background.map_all("test", abs, range(0, -50, -1), at_once=4) == list(range(50))
    with pytest.raises(ZeroDivisionError):
        background.map_all("test", lambda each: 1 / each, [1, 0, 2])


def test_nothing_else_in_the_product_starts_a_thread():
    package = ROOT / "scripts" / "slack_listener"
    starters = {
        str(file.relative_to(package))
        for file in package.rglob("*.py")
        if re.search(r"threading\.(Thread|Timer)\(|ThreadPoolExecutor\(", file.read_text())
    }
    assert {each for each in starters if not each.startswith("simulator/")} == {"background.py"}
