"""Which Slack events start a run.

The filter only saves runs. Routing judges what it lets in, and the poll finds what it keeps out.
"""

import html
import json
from typing import Any

from slack_listener.settings import Settings


def event_trigger(source: str, settings: Settings) -> dict[str, Any]:
    on = ["app_mention", "message"]
    return {"type": "event", "source": source, "on": on, "filter": _filter(settings)}


def _filter(settings: Settings) -> str:
    """A JMESPath expression over Slack's `event_callback` body."""
    variants = settings.variants
    # Any reply may be a follow-up or an approval.
    wanted = ["event.type == 'app_mention'", "event.thread_ts"]
    # Slack need not send `app_mention` for a mention by a bot's id, or in a group direct message.
    wanted.append(_has_text("<@B"))
    if settings.direct_messages:
        wanted.append("event.channel_type == 'im'")
        wanted.append(f"(event.channel_type == 'mpim' && {_has_text('<@')})")
    if any(each.trigger == "all" for each in variants):
        wanted.append("event.user || event.bot_id")
    if any(each.trigger == "bots" for each in variants):
        wanted.append("event.bot_id")
    wanted.append(_has_text("!stop all"))
    wanted += [_has_text(html.escape(each, quote=False)) for each in settings.all_phrases]

    # `!event.bot_id`, without the brackets, would read a field of `!event` and never match.
    ours = "event.app_id && event.app_id == api_app_id"
    bots_may_ask = any(each.allowed_bots or each.allowed_users != ("members",) for each in variants)
    return f"!({ours if bots_may_ask else 'event.bot_id'}) && ({' || '.join(wanted)})"


def _has_text(marked_up: str) -> str:
    literal = json.dumps(marked_up).replace("`", r"\u0060")
    return f"icontains(event.text || '', `{literal}`)"
