"""The `file_editor` tool."""

import base64

import pytest

PNG = b"\x89PNG\r\n\x1a\n" + bytes(40)


@pytest.fixture
def file(box):
    """A file as the test sees it. The agent calls it /thread/work/a."""
    box.folder.create()
    return box.folder.work / "a"


def edit(box, command, **arguments):
    return box.edit(command, "/thread/work/a", **arguments)


def test_file_is_created_edited_viewed_and_restored(open_box, isolation):
    box = open_box(isolation)
    path = f"{box.work}/new/-it's $(a) file"
    assert not box.edit("create", path, file_text="one\n\ttwo\n").is_error
    assert "already exists" in box.edit("create", path, file_text="").text
    assert "     2\t\t2" in box.edit("str_replace", path, old_str="two", new_str="2").text
    box.edit("insert", path, insert_line=0, new_str="zero")
    assert box.edit("view", path, view_range=[2, -1]).text.endswith("\n     2\tone\n     3\t\t2")
    for expected in (b"one\n\t2\n", b"one\n\ttwo\n"):
        box.edit("undo_edit", path)
        assert (box.folder.work / "new/-it's $(a) file").read_bytes() == expected
    assert box.edit("undo_edit", path).is_error


@pytest.mark.parametrize(
    ("before", "arguments", "after"),
    [
        (b"a\r\nb\r\nc\r\n", {"old_str": "a\nb", "new_str": "x\ny"}, b"x\r\ny\r\nc\r\n"),
        (b"caf\xe9 old", {"old_str": "old", "new_str": r"\1"}, b"caf\xe9 \\1"),
        (b"keep drop", {"old_str": " drop"}, b"keep"),
        (b"a = 1", {"old_str": "a = 1\n", "new_str": "a = 2\n"}, b"a = 2"),
        (b"a\nb", {"insert_line": 2, "new_str": "c"}, b"a\nb\nc\n"),
        (b"a\r\nb\r\n", {"insert_line": 1, "new_str": "c\n"}, b"a\r\nc\r\nb\r\n"),
        (b"", {"insert_line": 0, "new_str": "a"}, b"a\n"),
    ],
)
def test_edit_changes_only_what_was_asked(box, file, before, arguments, after):
    file.write_bytes(before)
    file.chmod(0o750)
    edit(box, "insert" if "insert_line" in arguments else "str_replace", **arguments)
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (after, 0o750)
    assert list(file.parent.iterdir()) == [file]


@pytest.mark.parametrize(
    ("command", "arguments", "reason"),
    [
        ("str_replace", {"old_str": "same", "new_str": "x"}, "lines 1 and 2"),
        ("str_replace", {"old_str": "absent", "new_str": "x"}, "does not appear"),
        ("str_replace", {"old_str": "", "new_str": "x"}, "empty"),
        ("str_replace", {"old_str": "same\nsame", "new_str": "\ud800"}, "surrogate"),
        ("insert", {"new_str": "x"}, "insert_line"),
        ("insert", {"new_str": "x", "insert_line": 3}, "0 to 2"),
        ("view", {"view_range": [3, 4]}, "has 2 lines"),
        ("view", {"view_range": [1]}, "[first, last]"),
        ("delete", {}, "one of view"),
    ],
)
def test_bad_edit_is_refused_with_the_reason(box, file, command, arguments, reason):
    file.write_text("same\nsame\n")
    result = edit(box, command, **arguments)
    assert result.is_error and reason in result.text
    assert file.read_text() == "same\nsame\n"


def test_what_is_not_a_text_file_is_refused_at_once(box):
    box.run("mkfifo pipe; truncate -s 5G huge; printf 'a\\0' > binary")
    reasons = {
        "/thread/work/pipe": "not a regular file",
        "/dev/zero": "not a regular file",
        "/thread/work/huge": "larger than 10 MB",
        "/thread/work/binary": "binary",
        "/thread/work/missing": "No such file",
        "relative": "absolute",
    }
    for path, reason in reasons.items():
        result = box.edit("view", path)
        assert result.is_error and reason in result.text


def test_link_is_edited_through_and_stays_a_link(box, file):
    box.run("echo old > /tmp/real; ln -s /tmp/real a")
    edit(box, "str_replace", old_str="old", new_str="new")
    assert file.is_symlink() and (box.folder.tmp / "real").read_text() == "new\n"


def test_image_is_known_by_its_content(box, file):
    file.write_bytes(PNG)
    assert edit(box, "view").image == f"data:image/png;base64,{base64.b64encode(PNG).decode()}"
    file.write_bytes(PNG + bytes(4_000_000))
    assert "smaller copy" in edit(box, "view").text


def test_directory_shows_two_levels_and_a_long_file_its_ends(box):
    box.run("mkdir -p b/c/d .git; touch b/e .git/f; seq 100000 > a")
    assert box.edit("view", "/thread/work").text.split("\n")[1:] == ["a", "b/", "b/c/", "b/e"]
    shown = edit(box, "view").text
    assert len(shown) < 17_000 and "view_range" in shown and shown.endswith("100000\t100000")
