import pytest

pytest.register_assert_rewrite("harness")


@pytest.fixture(scope="session")
def is_sanitized():
    """A sanitized command cannot run under a cap on its memory."""
    from harness import JITLENS

    return b"__asan_init" in JITLENS.read_bytes()
