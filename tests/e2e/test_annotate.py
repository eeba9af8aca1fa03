import platform
import re

import pytest

from harness import jitlens, run
from harness.profiles import Code, Frame, Profile, write_source

# xor eax, eax; add eax, edi; dec esi; jnz -6; call +0x100; vaddps zmm0, zmm1, zmm2; (bad); ret
LOOP = bytes.fromhex("31c0 01f8 ffce 75fa e8f3000000 62f1744858c2 06 c3")


def annotate(path, name, *options):
    return jitlens("annotate", path, "--function", name, *options).stdout


@pytest.fixture
def generated(tmp_path):
    source = tmp_path / "my app.js"
    write_source(source, "// top\r\nfunction sum(n) {\r\n\ttotal += n;\r\n\tlog(total);\r\n}\r\n"
                         "\r\n\r\n\r\nfunction outer() { sum(1); }\r\n")
    url = source.as_uri()
    fast = Code("sum", "optimised", url, 2, instructions=LOOP)
    profile = Profile().add(["main", Frame(fast, 2, 3)], 60)
    profile.add(["main", Frame(fast, 12, 4), Code("log", "baseline", address=0x1100)], 20)
    profile.add(["main", Frame(Code("sum", "interpreted", url, 2), 0, 3)], 5)
    host = Code("outer", "optimised", url, 9, address=0x2000, instructions=LOOP)
    profile.add([Frame(host, 4, 9, (("sum", url, 3),))], 15)
    return profile.save(tmp_path / "p.jitlens")


def test_generated_code_is_shown_from_the_profile_alone(generated):
    text = annotate(generated, "sum")
    assert re.search(r"Version 1: 80 samples \(80.0%\), optimised at 0x1000, 21 bytes", text)
    assert re.search(r"60\.0% +60 +60 +> 2  add eax, edi +; my%20app.js:3", text)
    assert re.search(r"20\.0% +20 +8  call 0x1100 <log>", text)
    assert "jnz 0x1002 <+0x2>" in text and "vaddps zmm0, zmm1, zmm2" in text
    assert re.search(r"\.byte 0x06\n +14  ret", text)
    assert re.search(r"Version 2: 15 samples .* inlined into outer", text)
    assert "interpreted code has no machine code" in text


def test_lines_add_up_over_versions(generated):
    text = annotate(generated, "sum")
    assert re.search(r"80\.0% +80 +80 +3      total \+= n;\n", text)
    assert re.search(r"20\.0% +20 +4      log\(total\);\n", text)


def test_samples_with_no_line_are_pointed_out(generated, tmp_path):
    assert "no line" not in annotate(generated, "sum")
    code = Code("f", "optimised", "a.js", 1)
    profile = Profile().add([code, Frame(code, 0, 2)], 3).add([Code("f", "baseline", "a.js", 1)])
    assert "25.0% of them have no line" in annotate(profile.save(tmp_path / "q.jitlens"), "f")


def test_a_moved_source_is_found_in_the_users_folder(generated, tmp_path):
    (tmp_path / "moved").mkdir()
    (tmp_path / "my app.js").rename(tmp_path / "moved" / "my app.js")
    assert "--source-dir" in annotate(generated, "sum")
    assert "total += n" in annotate(generated, "sum", "--source-dir", tmp_path / "moved")


def test_a_file_that_is_not_source_is_not_shown(tmp_path):
    (tmp_path / "password").write_text("hunter2\n")
    run("mkfifo", tmp_path / "pipe.js")
    profile = Profile()
    for name in ("password", "pipe.js"):
        profile.add([Frame(Code("f", "optimised", str(tmp_path / name), 1), 0, 1)])
    text = annotate(profile.save(tmp_path / "p.jitlens"), "f")
    assert text.count("no text") == 2 and "hunter2" not in text


def test_an_unknown_function_gets_one_line(generated):
    result = jitlens("annotate", generated, "--function", "nothing", status=1)
    assert len(result.stderr.splitlines()) == 1 and "'nothing'" in result.stderr
    assert "filters" not in result.stderr
    assert "filters" in jitlens("annotate", generated, "--function", "sum", "--thread", "nobody",
                                status=1).stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 is disassembled")
def test_native_code_comes_only_from_the_recorded_build(tmp_path):
    def build(constant, build_id):
        run("gcc", "-O2", "-x", "c", "-", "-o", program, f"-Wl,--build-id=0x{build_id}",
            input=f"int main(void) {{ return {constant}; }}")

    program = tmp_path / "program"
    build(0x1234, "aabbccdd")
    address, size = re.search(r"(\w+) (\w+) T main", run("nm", "-S", program).stdout).groups()
    main = Code("main", module=str(program), build_id="aabbccdd", address=int(address, 16),
                size=int(size, 16))
    path = Profile().add([main], 7).save(tmp_path / "p.jitlens")
    assert re.search(r"7 +7 +0  mov eax, 0x1234", annotate(path, "main"))
    build(0x5678, "aabbccee")
    text = annotate(path, "main")
    assert "build id differs" in text and "mov" not in text
    program.unlink()
    assert "missing" in annotate(path, "main")


def test_waiting_is_counted_apart(tmp_path):
    frame = Frame(Code("sum", "optimised", instructions=LOOP), 12)
    profile = Profile().add([frame, "work"], 3).add([frame, "sleep"], 70, event="waiting")
    text = annotate(profile.save(tmp_path / "p.jitlens"), "sum")
    assert re.findall(r"^([\w-]+): (\d+) samples in total", text, re.M) == [
        ("cpu-clock", "3"), ("waiting", "70")]
    assert re.findall(r"(\d+) +8  call", text) == ["3", "70"]


def test_code_of_aarch64_is_disassembled_on_any_cpu(tmp_path):
    words = [0x8b010000, 0xf1000442, 0x54ffffc1, 0xb4ffffa0, 0x37180040, 0x9400003b, 0xffffffff,
             0xd65f03c0]
    code = Code("sum", "optimised", instructions=b"".join(w.to_bytes(4, "little") for w in words))
    profile = Profile(arch=2).add([Frame(code, 4)], 3)
    profile.add([Frame(code, 23), Code("log", "baseline", address=0x1100)])
    lines = [line.split("  ")[-1] for line in
             annotate(profile.save(tmp_path / "p.jitlens"), "sum").rstrip().splitlines()[-8:]]
    assert lines == ["add x0, x0, x1", "subs x2, x2, #1", "b.ne #0x1000 <+0x0>",
                     "cbz x0, #0x1000 <+0x0>", "tbnz w0, #3, #0x1018 <+0x18>", "bl #0x1100 <log>",
                     ".inst 0xffffffff", "ret"]
