"""The `pull_request` tool as the model sees it."""

from slack_listener.agent.interface import ToolSpec

_DESCRIPTION = """\
Propose your changes for review. Commit them first, on any local branch: this pushes HEAD to this \
thread's own branch, and opens a draft pull request for it. Use it in place of `git push`; you \
need no token. After further commits, call it again, and the same pull request is updated. It is \
safe to repeat. It never overwrites what is on the branch, so add commits, and do not amend or \
rebase those that were pushed. Put the link that it returns in your answer."""

SPEC = ToolSpec(
    name="pull_request",
    description=_DESCRIPTION,
    parameters={
        "type": "object",
        "required": ["title", "body"],
        "properties": {
            "title": {"type": "string", "description": "One line that says what changes."},
            "body": {
                "type": "string",
                "description": "Markdown: what changed, why, and how you checked it. It replaces "
                "the earlier description, so cover the whole change.",
            },
            "repository": {
                "type": "string",
                "description": "The repository's folder, if there are several.",
            },
        },
    },
    is_read_only=False,
    keeps_results=True,
)
