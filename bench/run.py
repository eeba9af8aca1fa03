"""run.py bench|accuracy [NAME...]: runs every bench/bench_*.py or accuracy*.py, or those named.

Each has main(folder), which gets a scratch folder and prints its own table.
"""

import importlib
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent


def main(kind: str, names: list[str]) -> None:
    sys.path.insert(0, str(HERE.parent / "tests"))
    scripts = [path.stem for path in sorted(HERE.glob(f"{kind}*.py"))]
    chosen = [name for name in scripts if not names or name.removeprefix(f"{kind}_") in names]
    if not chosen:
        sys.exit(f"no such {kind}; there are: {' '.join(scripts)}")
    for name in chosen:
        print(f"\n== {name}", flush=True)
        with tempfile.TemporaryDirectory(prefix="jitlens-bench-") as folder:
            importlib.import_module(name).main(Path(folder))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
