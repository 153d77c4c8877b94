"""Who the caller is, and which people and channels exist."""

from collections.abc import Callable

from ..channel import SCOPE_PREFIXES, Channel
from ..loopback import Json
from ..records import Refusal
from ..workspace import DOMAIN
from .request import Request, page_metadata

KINDS = ("public_channel", "private_channel", "im", "mpim")


def identify(request: Request) -> Json:
    workspace, caller = request.workspace, request.caller
    grid = {"enterprise_id": workspace.enterprise_id} if workspace.enterprise_id else {}
    return (
        grid
        | {
            "url": f"{DOMAIN}/",
            "team": "Simulated",
            "team_id": workspace.enterprise_id if workspace.org_wide else workspace.team_id,
            "is_enterprise_install": workspace.org_wide,
            "user": workspace.users[caller.user_id]["name"],
            "user_id": caller.user_id,
        }
        | ({"bot_id": caller.bot_id} if caller.kind == "bot" else {})
    )


def workspaces(request: Request) -> Json:
    workspace = request.workspace
    page, metadata = _page(request, workspace.workspaces[: None if workspace.org_wide else 1])
    return {"teams": [{"id": team, "name": team} for team in page]} | metadata


def open_socket(request: Request) -> Json:
    return {"url": request.workspace.sockets.open()}


def user_info(request: Request) -> Json:
    user = request.workspace.users.get(request.args.get("user", ""))
    if user is None:
        raise Refusal("user_not_found")
    organisation, team = request.workspace.enterprise_id, user["team_id"]
    if organisation and team in request.workspace.workspaces:
        in_grid = {"id": user["id"], "enterprise_id": organisation, "teams": [team]}
        return {"user": {"enterprise_user": in_grid} | user}
    return {"user": user}


def group_members(request: Request) -> Json:
    users = request.workspace.user_groups.get(request.args.get("usergroup", ""))
    if users is None:
        raise Refusal("no_such_subteam")
    return {"users": list(users)}


def groups(request: Request) -> Json:
    handles = request.workspace.user_group_handles
    return {"usergroups": [{"id": group, "handle": handle} for group, handle in handles.items()]}


def channel_info(request: Request) -> Json:
    return {"channel": describe(request, request.visible_channel("read"))}


def visible_channels(request: Request) -> Json:
    return _list_channels(request, request.can_see)


def joined_channels(request: Request) -> Json:
    page = _list_channels(request, request.has_joined)
    for channel in page["channels"]:
        channel.pop("is_member", None)  # users.conversations leaves it out
    return page


def members(request: Request) -> Json:
    workspace, channel = request.workspace, request.visible_channel("read")
    users = [user for user in workspace.users if workspace.is_member(channel, user)]
    page, metadata = _page(request, users)
    return {"members": page} | metadata


def describe(request: Request, channel: Channel) -> Json:
    """There is no `latest`: Slack offers no cheap way to learn that a channel has news."""
    description = {
        "id": channel.id,
        "is_im": channel.kind == "im",
        "is_archived": channel.archived,
        "context_team_id": channel.team or request.workspace.team_id,
    }
    if channel.kind == "im" and channel.people:
        return description | {"user": channel.people[0]}
    return description | {
        "name": channel.name,
        "is_channel": True,
        "is_ext_shared": channel.ext_shared,
        "is_mpim": channel.kind == "mpim",
        "is_private": channel.kind != "public_channel",
        "is_member": request.has_joined(channel),
    }


def _list_channels(request: Request, wanted: Callable[[Channel], bool]) -> Json:
    kinds = [kind.strip() for kind in request.args.get("types", "public_channel").split(",")]
    for kind in kinds:
        if kind not in KINDS:
            raise Refusal("invalid_types")
        request.caller.require(f"{SCOPE_PREFIXES.get(kind, kind)}:read")
    everything = request.channels_in_workspace()
    page, metadata = _page(request, [c for c in everything if c.kind in kinds and wanted(c)])
    # Slack filters after paging, which is one cause of short pages.
    shown = [c for c in page if not (c.archived and request.flag("exclude_archived"))]
    return {"channels": [describe(request, channel) for channel in shown]} | metadata


def _page[T](request: Request, items: list[T]) -> tuple[list[T], Json]:
    start = request.offset()
    end = start + request.page_size(default=100, maximum=999)
    return items[start:end], page_metadata(end if end < len(items) else None)
