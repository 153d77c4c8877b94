"""Whatever a sandbox left in its folder stays data, and so does whatever an archive names."""

import fcntl
import io
import os
import stat
import tarfile
from contextlib import closing

import pytest

from slack_listener.backup import layout, packing, trees
from slack_listener.backup.packing import pack
from slack_listener.backup.unpacking import unpack
from slack_listener.errors import SetupError
from slack_listener.state.sqlite import SqliteStore

THREAD = "threads/C1-1.000001"


@pytest.fixture
def state(tmp_path):
    (tmp_path / "state" / THREAD / "work").mkdir(parents=True)
    with closing(SqliteStore(tmp_path / "state" / "state.db")) as store:
        store.put("key", b"only in the write-ahead log")
        yield tmp_path / "state"


@pytest.fixture
def work(state):
    return state / THREAD / "work"


@pytest.fixture
def outside(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside" / "secret").write_text("the operator's own")
    return tmp_path / "outside"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "backup.tar.gz"


@pytest.fixture
def copy(tmp_path):
    (tmp_path / "copy").mkdir()
    return tmp_path / "copy"


def names(file):
    with tarfile.open(file) as archive:
        return archive.getnames()


def test_files_links_and_the_open_database_come_back_as_they_were(state, work, outside, file, copy):
    odd = os.fsdecode(b"caf\xe9\n-x")
    (work / odd).write_text("kept")
    (work / odd).chmod(0o4755)
    os.utime(work / odd, (1000, 1000))
    (work / "link").symlink_to(outside)
    os.mkfifo(work / "pipe")
    (state / ".env").write_text("SLACK_BOT_TOKEN=xoxb-1")

    assert pack(state, file, 1e6) == (1, [], [])
    unpack(file, copy)

    restored = copy / THREAD / "work"
    assert sorted(each.name for each in restored.iterdir()) == [odd, "link"]
    assert ((restored / odd).read_text(), (restored / odd).stat().st_mtime) == ("kept", 1000)
    assert stat.S_IMODE((restored / odd).stat().st_mode) == 0o755
    assert (restored / "link").readlink() == outside
    assert not [each for each in names(file) if each.endswith(("secret", ".env"))]
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    with closing(SqliteStore(copy / "state.db")) as store:
        assert store.get("key") == b"only in the write-ahead log"


@pytest.mark.parametrize("kind", ["file", "folder"])
def test_link_that_is_swapped_in_during_the_copy_is_not_followed(
    state, work, outside, file, monkeypatch, kind
):
    bait, target = work / "bait", outside / "secret" if kind == "file" else outside
    bait.touch() if kind == "file" else bait.mkdir()
    opened = trees.opened

    def swap_then_open(path, parent=None):
        if path == "bait":
            bait.rename(outside.with_name("moved"))
            bait.symlink_to(target)
        return opened(path, parent)

    monkeypatch.setattr(trees, "opened", swap_then_open)
    pack(state, file, 1e6)
    assert bait.is_symlink()
    assert not [each for each in names(file) if "bait" in each]


def test_file_that_shrinks_during_the_copy_spoils_nothing_else(
    state, work, file, copy, monkeypatch
):
    (work / "a.log").write_text("x" * 50_000)
    (work / "b").write_text("whole")
    add = tarfile.TarFile.addfile

    def shrink_then_add(archive, member, *content):
        if member.name.endswith("a.log"):
            os.truncate(work / "a.log", 10)
        add(archive, member, *content)

    monkeypatch.setattr(tarfile.TarFile, "addfile", shrink_then_add)
    pack(state, file, 1e6)
    unpack(file, copy)
    assert (copy / THREAD / "work" / "b").read_text() == "whole"


def test_sparse_file_takes_no_more_space_when_it_is_restored(state, work, file, copy):
    with (work / "disk.img").open("wb") as image:
        image.seek(10_000_000)
        image.write(b"data")
        image.truncate(20_000_000)
    pack(state, file, 1e9)
    unpack(file, copy)
    restored = copy / THREAD / "work" / "disk.img"
    assert restored.read_bytes() == (work / "disk.img").read_bytes()
    assert restored.stat().st_blocks * 512 < 1_000_000


def test_endless_file_and_nesting_are_named_and_left_out(state, work, file, copy):
    (work / "sparse").touch()
    os.truncate(work / "sparse", 10**12)
    work.joinpath(*["d"] * (layout.DEEPEST + 5)).mkdir(parents=True)
    (work / "z").write_text("kept")
    deep, sparse = pack(state, file, 1e6).left_out
    assert ("nested too deeply" in deep, "sparse (far past" in sparse) == (True, True)
    unpack(file, copy)
    assert (copy / THREAD / "work" / "z").read_text() == "kept"


@pytest.mark.parametrize("ends", [True, False])
def test_thread_at_work_is_waited_for_and_else_named(state, work, file, copy, monkeypatch, ends):
    def work_on(_):
        (work / "result").touch()
        if ends:
            fcntl.flock(session, fcntl.LOCK_UN)

    monkeypatch.setattr(packing, "WAIT_SECONDS", 60 if ends else 0)
    monkeypatch.setattr(packing.time, "sleep", work_on)
    with trees.opened(state / THREAD) as session:
        fcntl.flock(session, fcntl.LOCK_EX)
        assert pack(state, file, 1e6).at_work == ([] if ends else ["C1-1.000001"])
    unpack(file, copy)
    assert [each.name for each in (copy / THREAD / "work").iterdir()] == ["result"] * ends


def test_failed_backup_leaves_the_last_one(state, file):
    pack(state, file, 1e6)
    before = file.read_bytes()
    damaged = state.with_name("damaged")
    damaged.mkdir()
    (damaged / "state.db").write_bytes(b"not a database" * 100)
    with pytest.raises(SetupError, match="not a database"):
        pack(damaged, file, 1e6)
    assert file.read_bytes() == before
    assert not list(file.parent.glob(".backup-*"))


FOLDER, FILE, LINK, HARD_LINK = tarfile.DIRTYPE, tarfile.REGTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE


@pytest.mark.parametrize(
    "members",
    [
        [("../outside/new", FILE, "")],
        [("OUTSIDE/new", FILE, "")],
        [("threads/..", FOLDER, ""), ("threads/../.env", FILE, "")],
        [(".env", FILE, "")],
        [("prepared", LINK, "OUTSIDE")],
        [(f"{THREAD}/home", LINK, "OUTSIDE")],
        [(f"{THREAD}/conversations", LINK, "OUTSIDE")],
        [(f"{THREAD}/base", LINK, "../../prepared/../..")],
        [(f"{THREAD}/work/a", LINK, "OUTSIDE"), (f"{THREAD}/work/a/new", FILE, "")],
        [(f"{THREAD}/work/a", LINK, "OUTSIDE/secret"), (f"{THREAD}/work/a", FILE, "")],
        [(f"{THREAD}/work/a", LINK, "OUTSIDE"), (f"{THREAD}/work/a", FOLDER, "")],
        [(f"{THREAD}/work/a", HARD_LINK, "OUTSIDE/secret")],
        [(f"{THREAD}/work/a", tarfile.BLKTYPE, "")],
    ],
    ids=str,
)
def test_archive_that_no_backup_would_be_is_refused(file, copy, outside, members):
    label = b'{"version": "0", "made_at": 0}'
    harmless = [("state.db", FILE, "")]
    harmless += [(each, FOLDER, "") for each in ("threads", THREAD, f"{THREAD}/work")]
    with tarfile.open(file, "w:gz") as archive:
        first = tarfile.TarInfo(layout.LABEL)
        first.size = len(label)
        archive.addfile(first, io.BytesIO(label))
        for name, kind, target in (*harmless, *members):
            member = tarfile.TarInfo(name.replace("OUTSIDE", str(outside)))
            member.type, member.linkname = kind, target.replace("OUTSIDE", str(outside))
            archive.addfile(member)
    with pytest.raises(SetupError, match=r"no backup would|File exists"):
        unpack(file, copy)
    assert {each.name: each.read_text() for each in outside.iterdir()} == {
        "secret": "the operator's own"
    }


@pytest.mark.parametrize("damage", ["cut short", "a changed byte", "something else"])
def test_damaged_file_is_refused(state, work, file, copy, damage):
    (work / "noise").write_bytes(os.urandom(200_000))
    pack(state, file, 1e6)
    whole = file.read_bytes()
    changed = whole[:100_000] + bytes([whole[100_000] ^ 1]) + whole[100_001:]
    file.write_bytes({"cut short": whole[:-4], "a changed byte": changed}.get(damage, b"hello"))
    with pytest.raises(SetupError, match="damaged, or is not from `backup`"):
        unpack(file, copy)
