"""Reading the Slack messages that a request links to, where its asker may have them read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlsplit

from slack_listener.errors import Unavailable
from slack_listener.notes import origins, wording
from slack_listener.notes.surroundings import is_conversation
from slack_listener.slack import permalink
from slack_listener.slack.client import Refused
from slack_listener.slack.message import Message, Standing, in_order, is_direct
from slack_listener.slack.permalink import Permalink
from slack_listener.slack.reading import first_pages
from slack_listener.slack.workspace import Workspace
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.request import Request

LINKS_PER_REQUEST = 3
PAGES_PER_LINK = 3


class Linked(NamedTuple):
    link: Permalink
    thread: Sequence[Message] = ()
    why_not: str = ""
    is_whole: bool = True


@dataclass
class Links:
    slack: Workspace

    def read(self, request: Request) -> list[Linked]:
        """No request waits or fails for a link: the agent is told what went wrong."""
        home = urlsplit(self.slack.directory.me.url).hostname
        links = [
            each
            for each in permalink.find_all(origins.text_with_links(request))
            # In an Enterprise Grid, one channel has links under several of Slack's hosts.
            if each.host == home or each.host.endswith(".slack.com")
        ]
        found = [self._follow(each, request) for each in links[:LINKS_PER_REQUEST]]
        if len(links) > LINKS_PER_REQUEST:
            why_not = wording.too_many_links(LINKS_PER_REQUEST)
            found.append(Linked(links[LINKS_PER_REQUEST], why_not=why_not))
        return found

    def _follow(self, link: Permalink, request: Request) -> Linked:
        try:
            why_not = self._refusal(link.thread.channel, request)
            return Linked(link, why_not=why_not) if why_not else self._thread(link)
        except Refused as refusal:
            is_gone = refusal.code == "thread_not_found"
            return Linked(link, why_not=wording.LINK_GONE if is_gone else wording.LINK_CLOSED)
        except Unavailable:
            return Linked(link, why_not=wording.LINK_BUSY)

    def _refusal(self, channel: str, request: Request) -> str:
        """Channels are looked up afresh, as one may just have been made private or shared."""
        directory, asked = self.slack.directory, request.message
        if channel == asked.channel:
            return ""
        if origins.is_reaction(request):
            return wording.LINK_NOT_ASKERS
        if request.decision.from_bot or directory.standing(asked) is not Standing.MEMBER:
            return wording.LINK_NOT_MEMBER
        if is_direct(channel):
            return wording.LINK_CLOSED
        if directory.has_outsiders(asked.channel):
            return wording.LINK_OUTSIDERS
        target = directory.channel(channel, fresh=True)
        is_open = not target.is_private and target.team in directory.workspaces_of(asked.user)
        return "" if is_open and target.is_member else wording.LINK_CLOSED

    def _thread(self, link: Permalink) -> Linked:
        messages, is_whole = self._pages(link.thread)
        linked = next((each for each in messages if each.ts == link.ts), None)
        if linked and linked.thread != link.thread:
            # A link to a reply need not name its thread, and Slack then gives that reply alone.
            messages, is_whole = self._pages(linked.thread)
        elif not (linked or is_whole):
            alone, _ = self._pages(ThreadKey(link.thread.channel, link.ts))
            linked = next((each for each in alone if each.ts == link.ts), None)
        if linked is None or linked.deleted:
            return Linked(link, why_not=wording.LINK_GONE)
        me = self.slack.directory.me
        others = [each for each in messages if each.ts != link.ts and is_conversation(each, me)]
        return Linked(link, sorted([linked, *others], key=lambda each: each.at), is_whole=is_whole)

    def _pages(self, thread: ThreadKey) -> tuple[list[Message], bool]:
        """The messages on a thread's first pages, and whether those are all."""
        pages = list(first_pages(self.slack.reader.thread_pages(thread, 0), PAGES_PER_LINK))
        return in_order(pages), not pages[-1].more
