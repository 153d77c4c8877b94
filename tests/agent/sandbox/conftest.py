from contextlib import ExitStack, closing

import pytest

from slack_listener.agent.interface import Isolation
from slack_listener.agent.sandbox import bubblewrap, landlock
from slack_listener.agent.sandbox.box import Sandbox
from tests.support.sandboxes import spec_in


@pytest.fixture
def open_box(tmp_path):
    """Opens a thread's sandbox under these settings. It records its `limits` and `hosts`."""

    def opened(isolation=Isolation.SANDBOX, *, thread="1.000001", directory="", **settings):
        if isolation is Isolation.SANDBOX and bubblewrap.obstacle():
            pytest.skip(bubblewrap.obstacle())
        if isolation is Isolation.LANDLOCK and not landlock.is_available():
            pytest.skip("needs Landlock: Linux 6.2 or later")
        spec, limits, hosts = spec_in(tmp_path, isolation, thread, **settings), [], []
        box = Sandbox(spec, directory, limits.append, lambda *outcome: hosts.append(outcome))
        box.spec, box.folder, box.limits, box.hosts = spec, spec.folder, limits, hosts
        box.work = spec.seen(spec.folder.work)
        return stack.enter_context(closing(box))

    with ExitStack() as stack:
        yield opened


@pytest.fixture
def box(open_box):
    return open_box()


@pytest.fixture(params=["sandbox", "landlock", "declared"])
def isolation(request):
    return Isolation(request.param)


@pytest.fixture(params=["sandbox", "landlock"])
def confinement(request):
    return Isolation(request.param)
