"""The stages of one HTTP request: latency, hooks, faults, token, rate limit, then the method."""

import json
import time
from collections.abc import Callable
from functools import partial
from urllib.parse import parse_qsl, urlsplit

from .faults import Fault, FaultPlan, Outcome, refused
from .limits import RateLimiter
from .loopback import Hook, HttpRequest, HttpResponse, Json, run_hooks
from .methods import METHODS, files, streaming
from .methods.request import Request
from .records import ApiCall, Refusal
from .workspace import Workspace

JSON_ARGUMENTS = ("attachments", "blocks", "chunks", "files", "metadata")


class Gateway:
    def __init__(self, workspace: Workspace) -> None:
        self.faults = FaultPlan(workspace.lock)
        self._workspace = workspace
        self._limiter = RateLimiter(workspace)

    def respond(
        self, request: HttpRequest, hooks: list[Hook], calls: list[ApiCall]
    ) -> HttpResponse | None:
        arrived_at = time.time()
        one_way_seconds = self._workspace.latency_seconds / 2
        try:
            method, args, effect = self._route(request)
        except Refusal as refusal:
            return refused(refusal.code).response
        time.sleep(one_way_seconds)
        injected = run_hooks(hooks, "before", method, args)
        fault = Fault(injected) if injected else self.faults.take(method, args)
        takes_effect = fault is None or fault.takes_effect
        with self._workspace.lock:
            if fault and fault.takes_effect:
                effect()
            response, error = fault.outcome() if fault else effect()
            status = response.status if response else 0
            calls.append(ApiCall(method, args, arrived_at, status, error))
        if takes_effect:
            run_hooks(hooks, "after", method, args)
        time.sleep(one_way_seconds)
        return response

    def _route(self, request: HttpRequest) -> tuple[str, Json, Callable[[], Outcome]]:
        """File transfers count as the methods "upload" and "download", so they can fail too."""
        area, _, name = urlsplit(request.target).path.strip("/").partition("/")
        workspace, token = self._workspace, request.bearer_token
        if area == "upload":
            return area, {"file": name}, partial(files.receive, workspace, name, request.body)
        if area == "download":
            return area, {"file": name}, partial(files.download, workspace, name, token)
        if area != "api":
            raise Refusal("unknown_method")
        args = _arguments(request)
        return name, args, partial(self._call, name, args, args.pop("token", token))

    def _call(self, name: str, args: Json, token: str) -> Outcome:
        if name not in METHODS:
            return refused("unknown_method")
        method, headers = METHODS[name], {}
        try:
            caller = self._workspace.caller(token)
            headers["x-oauth-scopes"] = ",".join(sorted(caller.scopes))
            if caller.kind not in method.tokens:
                raise Refusal("not_allowed_token_type")
            if method.scope:
                caller.require(method.scope)
            wait_seconds = self._limiter.admit(name, args)
            if wait_seconds:
                return Fault("429", wait_seconds).outcome()
            streaming.expire(self._workspace)
            body: Json = {"ok": True} | method.handle(Request(self._workspace, caller, args))
        except Refusal as refusal:
            body = {"ok": False, "error": refusal.code} | refusal.details
        return Outcome(HttpResponse.json(body, headers=headers), body.get("error"))


def _arguments(request: HttpRequest) -> Json:
    """Query, form and JSON arguments as one dict, with structured values decoded."""
    args: Json = dict(parse_qsl(urlsplit(request.target).query, keep_blank_values=True))
    try:
        if request.headers.get_content_type() == "application/json":
            args |= json.loads(request.body or b"{}")
        else:
            args |= parse_qsl(request.body.decode(), keep_blank_values=True)
        for name in JSON_ARGUMENTS:
            if isinstance(args.get(name), str):
                args[name] = json.loads(args[name])
    except ValueError as error:
        raise Refusal("invalid_json") from error
    return {name: value for name, value in args.items() if value is not None}
