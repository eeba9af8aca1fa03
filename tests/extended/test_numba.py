"""numba, whose LLVM lists its objects for GDB."""

import pytest
from harness.known_calls import assert_right, record_known
from harness.known_compiled import NEWEST_NUMBA, known_under_numba
from harness.library import needs_x86
from harness.live import ordinary_user


@needs_x86
@pytest.mark.parametrize("has_lines,is_attached,is_root", [(True, False, True),
                                                           (False, True, False)])
def test_python_calls_compiled_functions(has_lines, is_attached, is_root):
    with ordinary_user() as (folder, _):
        program, command = known_under_numba(folder, NEWEST_NUMBA, has_lines, depth=2)
        assert_right(record_known(program, [*command, 2], is_attached, is_root))
