"""What the ledger relies on, from every store."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from slack_listener.state.choice import open_store


@pytest.fixture
def store(store_variables, tmp_path):
    with closing(open_store(store_variables, tmp_path)) as opened:
        yield opened


def test_absent_key_reads_as_none_and_deletes_quietly(store):
    store.delete("claim:1")
    assert store.get("claim:1") is None
    assert store.keys("") == []


def test_create_leaves_an_existing_value_alone(store):
    assert store.create("claim:1", b'"first"')
    assert not store.create("claim:1", b'"second"')
    assert store.get("claim:1") == b'"first"'


def test_put_replaces_and_blocks_a_create(store):
    store.put("thread:1", b"1")
    store.put("thread:1", b"2")
    assert not store.create("thread:1", b"3")
    assert store.get("thread:1") == b"2"


def test_put_makes_its_other_changes_with_it(store):
    large = json.dumps(random.Random(0).randbytes(100_000).hex()).encode()
    store.put("old:1", b"1")
    store.put("thread:1", b"2", ("new:1", large), ("old:1", None), ("absent:1", None))
    assert {key: store.get(key) for key in store.keys("")} == {"new:1": large, "thread:1": b"2"}


def test_deleted_key_can_be_created_again(store):
    store.create("lease:1", b"1")
    store.delete("lease:1")
    assert store.keys("lease:") == []
    assert store.create("lease:1", b"2")


def test_values_come_back_byte_for_byte(store):
    large = json.dumps(random.Random(0).randbytes(150_000).hex())
    for value in ("null", '{"b": 1.10,  "a": "naïve 🙂 \\u0000"}', large):
        store.put("thread:1", value.encode())
        assert store.get("thread:1") == value.encode()


def test_listing_is_sorted_and_takes_its_prefix_literally(store):
    wanted = ["claim:C1:1.10", "claim:C1:1.9", "claim:C1:B", "claim:C1:a"]
    for key in [*reversed(wanted), "claim:C10:1", "claim:c1:1", "claim:C_:1", "asked:1", "used:1"]:
        store.put(key, b"1")
    assert store.keys("claim:C1:") == wanted
    assert store.keys("claim:C_:") == ["claim:C_:1"]
    assert store.keys("claim:%") == []


def test_second_connection_sees_a_write_at_once(store, store_variables, tmp_path):
    with closing(open_store(store_variables, tmp_path)) as other:
        assert other.get("claim:1") is None
        store.create("claim:1", b"1")
        assert (other.get("claim:1"), other.keys("claim:")) == (b"1", ["claim:1"])


def test_threads_that_share_a_store_have_one_winner(store):
    with ThreadPoolExecutor(8) as pool:
        wins = list(pool.map(lambda number: store.create("claim:1", b"%d" % number), range(8)))
    assert wins.count(True) == 1
    assert store.get("claim:1") == b"%d" % wins.index(True)
