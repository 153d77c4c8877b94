import pytest

from slack_listener.tools.pull_request import rules


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("https://github.com/acme/shop", "acme/shop"),
        ("https://GitHub.com/acme/shop.js.git/", "acme/shop.js"),
        ("git@github.com:acme/shop.git", "acme/shop"),
        ("ssh://git@github.com:22/acme/shop.git", "acme/shop"),
        ("https://github.com.example.org/acme/shop", ""),
        ("https://example.org/github.com/shop", ""),
        ("git@gitlab.com:acme/shop.git", ""),
        ("https://github.com/acme/shop/tree/main", ""),
        ("/srv/git/shop", ""),
    ],
)
def test_only_a_repository_on_githubs_own_host_has_a_name_there(address, name):
    assert rules.name_on_github(address, "https://github.com") == name
