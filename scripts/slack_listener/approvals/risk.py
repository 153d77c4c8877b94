"""Which actions wait for a person."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from slack_listener.agent.events import Call
from slack_listener.agent.interface import Isolation

HARMLESS_TOOLS = frozenset({"finish", "think", "invoke_skill"})

_ARGUMENTS = r"\b[^\n;|&]{0,500}?"  # Bounded, so that no input makes a search slow.

# What the SDK's own patterns leave out, by name.
PATTERNS = {
    "forced or deleting push": (
        rf"\bgit{_ARGUMENTS}\spush{_ARGUMENTS}\s[\"']?"
        r"(-[a-z]*[fd]|--force|--delete|--mirror|--prune|[+:]\S)"
    ),
    "discarded git work": (
        rf"\bgit{_ARGUMENTS}\s(reset{_ARGUMENTS}--hard|clean{_ARGUMENTS}\s-[a-z]*f)"
    ),
    "destructive SQL": (
        r"\b(drop\s+(table|database|schema|index|view|column|user)|truncate\s+table|delete\s+from)\b"
    ),
    "cluster removal": rf"\b(kubectl|oc|helm){_ARGUMENTS}\s(delete|drain|uninstall)\b",
    "infrastructure change": rf"\b(terraform|tofu|pulumi){_ARGUMENTS}\s(destroy|apply|up)\b",
    "cloud removal": rf"\b(aws|gcloud|gsutil|az|gh){_ARGUMENTS}\s(delete|terminate|rm|rb)\b",
    "container removal": rf"\b(docker|podman){_ARGUMENTS}\s(prune|volume\s+rm)\b",
    "database flush": r"\b(flushall|flushdb|dropdb)\b",
    "release": r"\b((npm|pnpm|yarn|cargo|uv|poetry)\s+publish|twine\s+upload|gh\s+pr\s+merge)\b",
    "machine control": r"(^|[;&|]\s*)(sudo|shutdown|reboot|poweroff)\b",
}
_ANY_PATTERN = re.compile("|".join(PATTERNS.values()), re.IGNORECASE | re.MULTILINE)


class ApprovalPolicy(NamedTuple):
    name: str
    unasked: frozenset[str] = frozenset()  # These further tools never need approval.

    @property
    def patterns(self) -> Mapping[str, str]:
        return PATTERNS

    def asks(self, calls: Sequence[Call]) -> bool:
        acting = [call for call in calls if call.tool not in HARMLESS_TOOLS | self.unasked]
        if self.name == "risky":
            return any(map(_is_risky, acting))
        return self.name != "never" and bool(acting)


def policy_for(
    chosen: str, isolation: Isolation, unasked: frozenset[str] = frozenset()
) -> ApprovalPolicy:
    """Commands run unattended only in a sandbox, or where the operator said so knowingly."""
    if isolation is Isolation.MISSING:
        return ApprovalPolicy("always", unasked)
    return ApprovalPolicy(
        chosen or ("risky" if isolation is Isolation.SANDBOX else "always"), unasked
    )


def _is_risky(call: Call) -> bool:
    return call.risk not in ("LOW", "MEDIUM") or any(
        _ANY_PATTERN.search(text.replace("\\\n", " ")) for text in _strings(call.arguments)
    )


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
