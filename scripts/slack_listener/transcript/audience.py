"""What of a transcript may be posted in its thread.

The thread's readers may be guests or outsiders, and may have come later. They get the agent's own
work. They do not get what it was given to read: linked threads, other channels' history, messages
that have since been deleted, the operator's skills, what a failing MCP server printed, or what was
said on an agent-server's web page.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from slack_listener.agent import mcp_failures
from slack_listener.threads.request import request_ts
from slack_listener.transcript.items import Aside, Asked, Item, OnTheWeb, Step

NOT_IN_THREAD = "(This message is no longer in the thread.)"
_READS_SLACK = "slack"
_READS_SKILL = "invoke_skill"


def for_thread(items: Iterable[Item], messages: Mapping[str, str]) -> Iterator[Item]:
    """`messages` are the thread's texts as Slack shows them now, by `ts`."""
    for item in items:
        match item:
            case Asked():
                yield replace(item, text=messages.get(request_ts(item.request), NOT_IN_THREAD))
            case Step(tool) if tool == _READS_SLACK or not item.is_kept:
                yield replace(item, arguments={}, remark="", result="")
            case Step(tool) if tool == _READS_SKILL or mcp_failures.is_outage(item.result):
                yield replace(item, remark="", result="")
            case Step():
                yield replace(item, remark="")
            case Aside():
                yield replace(item, text="")
            case OnTheWeb():
                pass
            case _:
                yield item
