"""AGENT_NETWORK's rules and the proxy's parser, as pure functions. Nothing here connects."""

from contextlib import suppress
from ipaddress import ip_address

import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from slack_listener.agent.sandbox.network import request
from slack_listener.agent.sandbox.network.connect import upstream_for
from slack_listener.agent.sandbox.network.rules import Destination, Rules
from slack_listener.settings import network

PUBLIC = "93.184.216.34"
seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)


def rules(setting):
    return Rules.parse(network.read(setting))


def allows(setting, host, address, port=443, is_own=False):
    return rules(setting).allows(Destination(host, port), ip_address(address), is_own)


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "127.9.9.9", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1"),
        *("169.254.169.254", "100.100.100.200", "168.63.129.16", "192.0.0.192", "198.18.0.1"),
        *("224.0.0.1", "255.255.255.255", "::", "::1", "fe80::1", "fd00:ec2::254", "ff02::1"),
        *("::ffff:127.0.0.1", "::10.0.0.1", "64:ff9b::a9fe:a9fe", "2002:a00:1::", "fec0::1"),
    ],
)
def test_public_refuses_every_other_address_whatever_its_name(address):
    assert not allows("public", "harmless.example", address)


@pytest.mark.parametrize("address", [PUBLIC, "2606:2800:220:1::1", f"64:ff9b::{PUBLIC}"])
def test_public_allows_public_addresses_other_than_the_machines_own(address):
    assert allows("public", "example.org", address)
    assert not allows("public", "example.org", address, is_own=True)
    assert not allows("none", "example.org", address)


@pytest.mark.parametrize(
    ("setting", "host", "address", "port", "expected"),
    [
        ("db.corp", "db.corp", "10.0.0.5", 5432, True),
        ("db.corp", "a.db.corp", "10.0.0.5", 5432, False),
        ("db.corp", "example.org", PUBLIC, 443, False),
        ("db.corp, public", "example.org", PUBLIC, 443, True),
        ("db.corp:5432", "db.corp", "10.0.0.5", 22, False),
        ("*.corp", "a.b.corp", "10.0.0.5", 80, True),
        ("*.corp", "notcorp", "10.0.0.5", 80, False),
        ("*.corp", "a.corp", "169.254.169.254", 80, False),
        ("*.corp", "a.corp", "::ffff:127.0.0.1", 80, False),
        ("public, 10.0.0.5:80", "wiki.corp", "10.0.0.5", 80, True),
        ("fd00::1", "fd00::1", "fd00::1", 80, True),
        ("[fd00::1]:80", "fd00::1", "fd00::1", 81, False),
        ("localhost:80", "127.0.0.1", "127.0.0.1", 80, True),
    ],
)
def test_list_allows_exactly_what_it_names(setting, host, address, port, expected):
    assert allows(setting, host, address, port) is expected


def test_name_that_cannot_be_allowed_is_not_even_looked_up():
    assert not rules("pypi.org").may_look_up(Destination("data.example.org", 443))
    assert rules("pypi.org").may_look_up(Destination("pypi.org", 443))


def test_only_a_name_that_looks_public_is_left_to_the_machines_proxy():
    names = ("example.org", "intranet", "metadata.google.internal", "a.localhost", "10.1")
    allowed = [name for name in names if rules("public").allows_unknown(Destination(name, 80))]
    assert allowed == ["example.org"]


def test_machines_proxy_is_chosen_by_scheme_and_its_exceptions_are_kept():
    proxies = {"https": "proxy.corp:3128", "no": ".corp, 10.0.0.0/8"}
    hosts = ("example.org", "wiki.corp", "10.1.1.1")
    chosen = [upstream_for(Destination(host, 443), "https", proxies) for host in hosts]
    assert chosen == [("http://proxy.corp:3128",), None, None]
    assert upstream_for(Destination("example.org", 80), "http", proxies) is None


def test_request_goes_on_for_the_host_that_was_judged():
    head = b"GET http://a@Example.org.:81?q HTTP/1.1\r\nHost: other\r\nProxy-Authorization: x"
    sent = request.parse(head + b"\r\nAccept: */*").head(for_proxy=False, extra=[])
    lines = ["GET /?q HTTP/1.1", "Host: example.org:81", "Accept: */*", "Connection: close", "", ""]
    assert sent.decode().split("\r\n") == lines


@pytest.mark.parametrize(
    "head",
    [
        b"GET / HTTP/1.1",
        b"GET ftp://a/ HTTP/1.1",
        b"CONNECT a HTTP/1.1",
        b"GET http://a:0/ HTTP/1.1",
        b"CONNECT a:99999 HTTP/1.1",
        b"CONNECT <!channel>:1 HTTP/1.1",
        b"CONNECT [fe80::1%eth0]:1 HTTP/1.1",
        b"GET http://a/ HTTP/1.1\r\nA: b\nGET http://c/ HTTP/1.1",
    ],
)
def test_malformed_request_is_refused(head):
    with pytest.raises(ValueError):
        request.parse(head)


@seeded
@given(st.sampled_from([b"CONNECT %b HTTP/1.1", b"GET http://%b HTTP/1.1"]), st.binary())
def test_any_target_is_refused_or_is_plain_text(form, target):
    with suppress(ValueError):
        destination = str(request.parse(form % target).destination)
        assert destination.isascii() and destination.isprintable() and " " not in destination


def test_head_is_read_up_to_the_limit_and_refused_past_it():
    head = b"GET http://a/ HTTP/1.1\r\nA: ".ljust(request.HEAD_BYTES, b"a")
    assert request.parse(head).destination == ("a", 80)
    with pytest.raises(ValueError, match="at most"):
        request.parse(head + b"a")


def joined(*pieces, most):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


HEADS = st.builds(
    "GET http://{}{}{} HTTP/1.1{}".format,
    st.sampled_from(["", "", "b@", "b:1@", "b\\@"]),
    st.sampled_from(["a", "A.", "a:80", "a:8080", "[::1]", "[::80]:81"]),
    joined("/", "/", "?", "#", "@b", "//b", "%0d%0a", "\x85", "\xa0", most=4),
    joined(
        "\r\nHost: b", "\r\nhOST:b", "\r\nConnection: keep", "\r\nA:", " ", "\n", "\x85", most=4
    ),
)


@seeded
@given(HEADS)
def test_what_is_sent_on_is_one_request_for_the_host_that_was_judged(head):
    try:
        asked = request.parse(head.encode("latin-1"))
    except ValueError:
        reject()
    sent = asked.head(for_proxy=True, extra=[]).removesuffix(request.HEAD_END)
    again = request.parse(sent)
    assert (again.destination, again.path) == (asked.destination, asked.path)
    hosts = [value for name, value in again.headers if name.lower() == "host"]
    assert hosts == [str(asked.destination).removesuffix(":80")]
    assert sent.count(b"\n") == sent.count(b"\r\n") == len(again.headers)


PRIVATE = (
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.168.0.0/16"
)


@seeded
@given(
    st.sampled_from(PRIVATE.split()).flatmap(lambda each: st.ip_addresses(network=each)),
    st.sampled_from(["::", "::ffff:0:0", "::ffff:0:0:0", "64:ff9b::", "64:ff9b:1::"]),
)
def test_no_spelling_of_a_private_address_is_public(address, prefix):
    within_6to4 = int(ip_address("2002::")) | int(address) << 80
    for each in (address, ip_address(prefix) + int(address), within_6to4):
        assert not allows("public", "example.org", each)


NAMES = st.lists(st.sampled_from(["a", "b", "ab", "a-b"]), min_size=1, max_size=3)


@seeded
@given(NAMES, st.booleans(), st.sampled_from([None, 80]), NAMES, st.sampled_from([80, 8080]))
def test_entry_matches_whole_labels_and_its_own_port(listed, is_wildcard, only_port, asked, port):
    entry = ".".join(["*"] * is_wildcard + listed) + (f":{only_port}" if only_port else "")
    is_below = len(asked) > len(listed) and asked[-len(listed) :] == listed
    expected = (is_below if is_wildcard else asked == listed) and only_port in (None, port)
    assert allows(entry, ".".join(asked), "10.0.0.5", port) == expected
    assert rules(entry).may_look_up(Destination(".".join(asked), port)) == expected
