import pytest

from reconciler.settings.repo_url import check_url, is_url
from reconciler.source.identity import Place, locate
from reconciler.source.trees import join_url


@pytest.mark.parametrize(
    "url",
    [
        "https://example.com/team/shop",
        "HTTPS://me:secret@Example.com:443/team/shop.git/",
        "http://example.com/team//shop?token=secret",
        "ssh://git@example.com:2222/team/shop.git",
        "git@example.com:team/shop.git",
        "example.com:/team/shop/",
    ],
)
def test_spellings_of_one_repo(url):
    assert is_url(url)
    assert locate(url) == Place("example.com/team/shop", "")


def test_different_repos_differ():
    urls = ["https://a/r", "https://b/r", "https://a/r2", "https://a:8443/r", "file:///a/r"]
    assert len(set(map(locate, urls))) == len(urls)


def test_folders(repo, tmp_path):
    repo.commit({"deploy/prod/a": ""})
    (tmp_path / "link").symlink_to(repo.path / "deploy")
    assert locate(str(tmp_path)) == Place(str(tmp_path), "")
    assert locate(str(repo.path)) == locate(repo.url + "/.git/") == Place(str(repo.path), "")
    assert locate(str(tmp_path / "link/prod")) == Place(str(repo.path), "deploy/prod")
    repo.git("remote", "add", "origin", "https://me:secret@example.com/shop.git")
    repo.git("worktree", "add", tmp_path / "linked")
    assert locate(str(tmp_path / "linked/deploy")) == Place("example.com/shop", "deploy")
    assert not is_url("./a:b")


@pytest.mark.parametrize(
    "url",
    [
        "https://me:secret@host/r",
        "https://secret@host/r",
        "https://me:secret/x@host/r",
        "https://me:12/secret@host/r",
        "https://host/r?private_token=secret",
        "ssh://me:secret@host/r",
        "me:secret@host:r",
        "ext::secret",
        "ftp://host/secret",
        "-secret:r",
        "ssh://-secret/r",
        "git@-secret:r",
        "https://host/r\nsecret",
        "file://secret",
    ],
)
def test_refused_urls_are_not_echoed(url):
    with pytest.raises(ValueError) as caught:
        check_url(url)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    "url", ["git@host:a/b.git", "ssh://git@[::1]:22/r", "file:///a%20b/c@d", "https://h:8/a/_git/b"]
)
def test_accepted_urls_have_an_identity(url):
    check_url(url)
    assert locate(url).repo


@pytest.mark.parametrize(
    ("base", "relative", "expected"),
    [
        ("https://h/a/b.git/", "../c.git", "https://h/a/c.git"),
        ("git@h:a/b", "../../c/d", "git@h:c/d"),
        ("git@h:/a/b", "./c", "git@h:/a/b/c"),
        ("file:///a/b", "../c", "file:///a/c"),
        ("/a/b", "../c", "/a/c"),
    ],
)
def test_relative_submodule_urls(base, relative, expected):
    assert join_url(base, relative) == expected
