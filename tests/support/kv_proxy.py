"""A loopback proxy before the real runner's KV store, with hooks like the simulator's."""

import json
from contextlib import contextmanager
from urllib.parse import unquote

import urllib3

from slack_listener.simulator.loopback import HttpResponse, LoopbackServer

FAULTS = ("drop", "drop_after", "500_after", "409", "429", "503")


@contextmanager
def kv_proxy(url, token, hook):
    """Yield the variables that lead a tick through it.

    `hook(phase, operation, key)` is called before and after each call, whose operation is
    "create", "put", "delete" or "read". Before, it may return one of FAULTS.
    """
    pool = urllib3.PoolManager(maxsize=64, retries=False, timeout=30)

    def respond(request):
        call = _describe(request)
        fault = hook("before", *call) or ""
        if fault and not fault.endswith("_after"):
            return _failure(fault)
        method, headers = "POST" if request.body else "GET", dict(request.headers)
        try:
            answer = pool.request(method, url + request.target, request.body, headers=headers)
        except urllib3.exceptions.HTTPError:
            return None
        hook("after", *call)
        if fault:
            return _failure(fault.removesuffix("_after"))
        return HttpResponse(answer.status, answer.data, "application/json")

    server = LoopbackServer(respond)
    server.start()
    try:
        yield {"AUTOMATION_API_URL": server.origin, "AUTOMATION_KV_TOKEN": token}
    finally:
        server.stop()
        pool.clear()


def _describe(request):
    if not request.body:
        return "read", unquote(request.target)
    first = json.loads(request.body)["operations"][0]
    operation = "delete" if first["op"] == "delete" else "create" if first.get("nx") else "put"
    return operation, first["key"]


def _failure(fault):
    return None if fault == "drop" else HttpResponse(int(fault), b"Injected fault.")
