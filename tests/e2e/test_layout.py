"""The folders of src depend one way, as docs/architecture.md says."""

import re

from harness import ROOT

ROW = re.compile(r"^\| `(\w+)` \|[^|]+\|([^|]*)\|$", re.MULTILINE)


def test_each_folder_uses_only_what_its_row_allows():
    rows = ROW.findall((ROOT / "docs" / "architecture.md").read_text())
    assert {name for name, _ in rows} == {path.name for path in (ROOT / "src").iterdir()}
    allowed = {}
    for name, uses in rows:
        named = set(allowed) if "all above" in uses else set(re.findall(r"`(\w+)`", uses))
        assert named <= set(allowed), f"{name} uses a folder that comes after it"
        allowed[name] = {name}.union(*(allowed[used] for used in named))
        for path in (ROOT / "src" / name).rglob("*.[ch]"):
            included = set(re.findall(r'#include "(\w+)/', path.read_text()))
            assert included <= allowed[name], path
