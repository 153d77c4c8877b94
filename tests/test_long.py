from tests.support.listener import ROOT
from tests.support.long import LONG, SAMPLES_WITH_THOSE


def test_list_of_long_tests_names_only_tests_that_exist():
    def exists(entry):
        name, _, test = entry.partition("::")
        file = ROOT / "tests" / name
        return file.exists() and f"def {test}" in file.read_text()

    assert [each for each in (*LONG, *SAMPLES_WITH_THOSE) if not exists(each)] == []
