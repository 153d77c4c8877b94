import pytest

from tests.support.timetable import Timetable


@pytest.fixture
def timetable(listener):
    return Timetable(listener)
