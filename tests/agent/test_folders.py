import os
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from slack_listener.agent import folders
from slack_listener.agent.folders import ThreadFolder, safe_name
from slack_listener.thread_key import ThreadKey


@given(st.text())
def test_any_file_name_becomes_one_harmless_component(name):
    safe = safe_name(name)
    assert re.fullmatch(r"[\w.-]+", safe)
    assert safe.strip(".")
    assert len(safe.encode()) <= 120


@pytest.fixture
def outside(tmp_path):
    """A folder that links point to. It must be left as it was."""
    folder = tmp_path / "outside"
    folder.mkdir()
    (folder / "file").touch()
    folder.chmod(0o500)
    yield folder
    assert (folder.stat().st_mode & 0o777, [*folder.iterdir()]) == (0o500, [folder / "file"])


@pytest.fixture
def folder(tmp_path):
    made = ThreadFolder(tmp_path, ThreadKey("C1", "1.0"))
    made.create()
    yield made
    assert folders.remove(made.root)


def nest(top, depth):
    """Folders that cannot be read, deeper than any path can name, with a file in each."""
    parent = os.open(top, os.O_RDONLY)
    for _ in range(depth):
        os.mkdir("nested", dir_fd=parent)
        child = os.open("nested", os.O_RDONLY, dir_fd=parent)
        os.close(os.open("file", os.O_CREAT, 0, dir_fd=parent))
        os.fchmod(parent, 0)
        os.close(parent)
        parent = child
    os.close(parent)


def test_any_tree_is_removed_and_no_link_is_followed(folder, outside):
    (folder.work / "link").symlink_to(outside)
    os.mkfifo(folder.work / "pipe")
    nest(folder.work, 1200)
    assert folders.remove(folder.root)
    assert not folder.root.exists()


def test_removing_a_link_or_nothing_is_no_error(tmp_path, outside):
    (tmp_path / "link").symlink_to(outside)
    assert folders.remove(tmp_path / "link") and not (tmp_path / "link").is_symlink()
    assert folders.remove(tmp_path / "missing")


def test_outbox_is_taken_once_and_listed_without_following_links(folder, outside):
    outbox, taken = folder.work / "outbox", folder.sending / "1"
    (outbox / "inner").mkdir(parents=True)
    (outbox / "inner/report").write_text("text")
    (outbox / "link").symlink_to(outside)
    os.mkfifo(outbox / "pipe")
    for path in (outbox / "inner/report", outbox / "inner", outbox, folder.work):
        path.chmod(0)
    folders.take_outbox(folder, taken)
    outbox.mkdir()
    folders.take_outbox(folder, taken)
    files = [(taken / "inner/report", 4), (taken / "link", None), (taken / "pipe", None)]
    assert folders.list_files(taken) == (files, True)
    assert (taken / "inner/report").read_text() == "text" and outbox.exists()


def test_outbox_that_is_a_link_is_not_taken(folder, outside):
    (folder.work / "outbox").symlink_to(outside)
    folders.take_outbox(folder, folder.sending / "1")
    assert folders.list_files(folder.sending / "1") == ([], True)


def test_listing_is_bounded_in_depth_and_count(folder):
    nest(folder.work, 1200)
    for number in range(folders.LISTED_ENTRIES + 1):
        (folder.tmp / str(number)).touch()
    deep, wide = folders.list_files(folder.work), folders.list_files(folder.tmp)
    assert (len(deep.files), deep.is_complete) == (folders.LISTED_DEPTH, False)
    assert (len(wide.files), wide.is_complete) == (folders.LISTED_ENTRIES, False)
