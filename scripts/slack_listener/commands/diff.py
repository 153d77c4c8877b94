"""`!diff`."""

from slack_listener.agent.checkout import changes
from slack_listener.agent.checkout.repositories import CheckoutFailed, repositories_of
from slack_listener.commands.command import Command, Report, Resources
from slack_listener.errors import SetupError, Unavailable
from slack_listener.slack import markup

NO_REPOSITORY = "This channel has no repository, so there are no changes to show."
NOT_BEGUN = "I have not worked in this thread yet, so there are no changes to show."


def _report(resources: Resources) -> Report:
    thread, settings = resources.thread, resources.settings
    if not settings.repositories:
        return Report(NO_REPOSITORY)
    if thread.conversation is None:
        return Report(NOT_BEGUN)
    lines, files = [], {}
    for repository in repositories_of(settings):
        folder = markup.code(repository.folder)
        try:
            with resources.backend.open_work(thread.key, thread.conversation) as work:
                diff = changes.diff(work.shell, work.folder, repository, settings.file_limit_bytes)
        except (CheckoutFailed, SetupError, Unavailable) as error:
            lines.append(f"I could not read the changes in {folder}:\n{markup.fenced(str(error))}")
            continue
        if diff.text:
            files[f"{repository.folder}.diff"] = diff.text
        lines.append(_summary(folder, diff.text, is_cut=diff.is_cut))
    return Report("\n\n".join(lines), files)


def _summary(folder: str, text: bytes, *, is_cut: bool) -> str:
    if is_cut:
        return f"The changes in {folder} are too large to send whole, so this is their start."
    count = (b"\n" + text).count(b"\ndiff --git ")
    if not count:
        return f"Nothing has changed in {folder}."
    return f"{count} {'file has' if count == 1 else 'files have'} changed in {folder}."


DIFF = Command(
    "diff",
    help="`!diff` posts what I have changed in the repository, as a file",
    report=_report,
)
