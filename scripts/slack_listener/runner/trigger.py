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
    if settings.direct_messages:
        wanted.append("event.channel_type == 'im'")
    if any(each.trigger == "all" for each in variants):
        wanted.append("event.user || event.bot_id")
    phrases = map(_as_slack_sends, settings.all_phrases)
    wanted += [f"icontains(event.text || '', {phrase})" for phrase in phrases]

    # `!event.bot_id`, without the brackets, would read a field of `!event` and never match.
    ours = "event.app_id && event.app_id == api_app_id"
    bots_may_ask = any(each.allowed_bots or each.allowed_users != ("members",) for each in variants)
    return f"!({ours if bots_may_ask else 'event.bot_id'}) && ({' || '.join(wanted)})"


def _as_slack_sends(phrase: str) -> str:
    return "`" + json.dumps(html.escape(phrase, quote=False)).replace("`", r"\u0060") + "`"
