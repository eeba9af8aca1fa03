import pytest

pytest.register_assert_rewrite("harness")


@pytest.fixture(scope="session")
def is_sanitized():
    """A sanitized command cannot run under a cap on its memory."""
    from harness import JITLENS

    return b"__asan_init" in JITLENS.read_bytes()


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    from harness.browser import Browser

    with Browser(request.param) as started:
        yield started
