"""What is particular to the runner's KV service. The contract of every store is tested apart."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from slack_listener.errors import SetupError, Unavailable
from slack_listener.state.kv import KvStore
from tests.support.http import http_server


class Wire:
    """A store that reaches the real runner through a proxy, which counts and meddles."""

    def __init__(self, url, token):
        self.url, self.token = url, token
        self.direct = KvStore(url, token)
        self.calls = []
        self.meddlers = {}  # by the number of the call, from 1

    def respond(self, call):
        self.calls.append(call)
        return self.meddlers.get(len(self.calls), self.forward)(call)

    def forward(self, call):
        return call.forward(self.url)

    def raw(self, method, path, **options):
        headers = {"Authorization": f"Bearer {self.token}"}
        response = requests.request(
            method, f"{self.url}/v1/kv{path}", headers=headers, timeout=30, **options
        )
        response.raise_for_status()
        return response.json()

    def batch(self, operation, keys):
        for start in range(0, len(keys), 100):
            operations = [operation | {"key": key} for key in keys[start : start + 100]]
            self.raw("POST", "/batch", json={"operations": operations})

    def fill(self, keys):
        self.batch({"op": "set", "value": "1"}, keys)
        return keys


@pytest.fixture(params=["runner", "postgres_runner"])
def wire(request):
    wire = Wire(*request.getfixturevalue(request.param).new_kv())
    with http_server(wire.respond) as url:
        wire.store = KvStore(url, wire.token)
        yield wire


def noise(size, seed=0):
    return json.dumps(random.Random(seed).randbytes(size // 2).hex()).encode()


def threads(count):
    return [f"thread:C1:1712.{number:06}" for number in range(count)]


@pytest.mark.parametrize("fault", [(500, b"oops"), (409, {"detail": "kv_store_busy"}), None])
class TestCreateAfterAFault:
    def test_wins_if_the_write_went_through(self, wire, fault):
        wire.meddlers[1] = lambda call: wire.forward(call) and fault
        assert wire.store.create("claim:1", b'"mine"')

    def test_wins_if_the_key_is_still_free(self, wire, fault):
        wire.meddlers[1] = lambda call: fault
        assert wire.store.create("claim:1", b'"mine"')
        assert wire.direct.get("claim:1") == b'"mine"'

    def test_loses_to_a_rival(self, wire, fault):
        wire.meddlers[1] = lambda call: wire.direct.create("claim:1", b'"theirs"') and fault
        assert not wire.store.create("claim:1", b'"mine"')
        assert wire.direct.get("claim:1") == b'"theirs"'

    def test_wins_if_the_write_arrives_late(self, wire, fault):
        wire.meddlers[1] = lambda call: fault
        wire.meddlers[3] = lambda call: wire.forward(wire.calls[0]) and wire.forward(call)
        assert wire.store.create("claim:1", b'"mine"')


def test_small_value_costs_one_call_each_way(wire):
    assert wire.store.create("header", b'{"a": 1}')
    assert not wire.store.create("header", b'{"a": 2}')
    wire.store.put("header", b'{"a": 3}')
    assert wire.store.get("header") == b'{"a": 3}'
    wire.store.delete("header")
    assert len(wire.calls) == 5


@pytest.mark.parametrize(
    "value",
    [noise(63_990), noise(66_000), noise(4_000_000), json.dumps(['"é\n'] * 9_000).encode()],
    ids=["just fits", "just too large", "megabytes", "grows when escaped"],
)
def test_large_value_returns_whole_and_leaves_nothing_behind(wire, value):
    assert wire.direct.create("thread:1", value)
    assert not wire.direct.create("thread:1", noise(200_000, seed=1))
    assert wire.direct.get("thread:1") == value
    assert wire.direct.keys("") == ["thread:1"]
    wire.direct.delete("thread:1")
    assert wire.raw("GET", "")["keys"] == []


def test_smaller_value_takes_the_old_parts_away(wire):
    wire.direct.put("thread:1", noise(500_000))
    wire.direct.put("thread:1", b"{}")
    assert wire.raw("GET", "")["keys"] == ["thread:1"]


def test_value_past_the_limit_is_refused_before_any_call(wire):
    with pytest.raises(ValueError, match="too large"):
        wire.store.put("thread:1", noise(9_000_000))
    assert wire.calls == []


@pytest.mark.parametrize("new", [noise(300_000, seed=1), b"{}"], ids=["large", "small"])
def test_value_replaced_during_a_read_is_never_torn(wire, new):
    wire.direct.put("thread:1", noise(300_000))
    wire.meddlers[3] = lambda call: wire.direct.put("thread:1", new) or wire.forward(call)
    assert wire.store.get("thread:1") == new


def test_threads_racing_with_large_values_have_one_whole_winner(wire):
    values = [noise(200_000, seed) for seed in range(8)]
    with ThreadPoolExecutor(8) as pool:
        for key in threads(3):
            won = list(pool.map(wire.direct.create, [key] * 8, values))
            assert won.count(True) == 1
            assert wire.direct.get(key) == values[won.index(True)]


def test_keys_that_the_runner_would_refuse_or_misread_still_work(wire):
    keys = sorted(["$a", "a/b", "a%2Fb", "a?b#c", "a b", "é", "batch"])
    for key in keys:
        assert wire.direct.create(key, json.dumps(key).encode())
    assert wire.direct.keys("") == keys
    assert [json.loads(wire.direct.get(key)) for key in keys] == keys


def test_listing_stops_once_past_its_prefix(wire):
    # These interleave in PostgreSQL's order, which passes over case and punctuation.
    leases = wire.fill(["lease:C1:2", "lease:scan:000001", "lease:scan:000002"])
    wire.fill(["claim:C1:1", "header", "leases", "Lease:D1", "scan"])
    many = wire.fill(threads(2_100))
    assert wire.store.keys("claim:") == ["claim:C1:1"]
    assert wire.store.keys("lease:") == leases
    assert len(wire.calls) == 2
    assert wire.store.keys("thread:") == many


@pytest.mark.parametrize("deleted", [10, 900])
def test_listing_misses_no_key_while_others_are_deleted(wire, deleted):
    keys = wire.fill(threads(1_500))
    wire.meddlers[2] = lambda call: (
        wire.batch({"op": "delete"}, keys[:deleted]) or wire.forward(call)
    )
    assert set(wire.store.keys("thread:")) >= set(keys[deleted:])


def test_operator_sees_a_runs_keys_with_the_runner_key(runner):
    automation_id = runner.new_automation()
    KvStore(runner.url, runner.kv_token(automation_id)).put("header", b"{}")
    assert KvStore(runner.url, runner.key, automation_id).get("header") == b"{}"


def test_wrong_token_or_address_is_never_taken_for_an_empty_store(runner):
    url, token = runner.new_kv()
    for store in (KvStore(url, "wrong"), KvStore(f"{url}/wrong", token), KvStore("runner", token)):
        with pytest.raises(SetupError, match="AUTOMATION_API_URL"):
            store.get("header")


def test_lasting_outage_is_reported_as_passing(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with http_server(lambda call: (503, b"down")) as url, pytest.raises(Unavailable):
        KvStore(url, "token").create("claim:1", b"{}")
