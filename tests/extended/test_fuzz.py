"""Short seeded runs of each fuzzer. With JITLENS_FUZZ_SECONDS set, each runs that long instead."""

import os
import re

import pytest
from harness import BUILD, ROOT, fuzz_seeds, run

FUZZ_BUILD = BUILD / "fuzz"
TARGETS = sorted(path.stem.removeprefix("fuzz_") for path in ROOT.glob("tests/fuzz/fuzz_*.c"))
SECONDS = int(os.environ.get("JITLENS_FUZZ_SECONDS", "0"))


@pytest.fixture(scope="module", autouse=True)
def built_fuzzers():
    run("cmake", "-S", ROOT, "-B", FUZZ_BUILD, "-DCMAKE_C_COMPILER=clang", "-DJITLENS_TESTS=ON",
        "-DJITLENS_SANITIZE=address,undefined,fuzzer-no-link")
    run("cmake", "--build", FUZZ_BUILD, "--target", "fuzzers", "-j", os.cpu_count(), timeout=1800)


@pytest.mark.parametrize("target", TARGETS)
def test_fuzzer(tmp_path, target):
    corpus = FUZZ_BUILD / "corpus" / target if SECONDS else tmp_path / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(getattr(fuzz_seeds, target)(tmp_path)):
        (corpus / f"seed-{number}").write_bytes(seed)
    length = [f"-max_total_time={SECONDS}"] if SECONDS else ["-seed=1", "-max_total_time=3"]
    log = run(FUZZ_BUILD / f"fuzz_{target}", corpus, *length, "-timeout=20", "-close_fd_mask=3",
              f"-artifact_prefix={FUZZ_BUILD}/{target}-", timeout=SECONDS + 300,
              env={**os.environ, "TMPDIR": str(tmp_path)}).stderr
    assert int(re.findall(r"cov: (\d+)", log)[-1]) > 100, "the seeds did not reach the parser"
