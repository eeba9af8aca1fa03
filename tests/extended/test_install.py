"""Each way of getting jitlens, outside the checkout, and then its main job."""

import os
import re
import tarfile

import pytest
from harness import BUILD, JITLENS, ROOT, assert_share, parse_folded, run
from harness.library import DEMO, TOY_SOURCES, environment, in_own_mounts

# These builds are about what is delivered, so they are not optimised.
QUICKLY = "-DCMAKE_BUILD_TYPE=None"
TOY_PROGRAM = [DEMO.parent / "main.c", *TOY_SOURCES]
MAIN_JOB = f"""
    jitlens record -- ./toy -s 0.4 '{DEMO}' >&2
    jitlens export --format folded
"""
COMMANDS = re.findall(r"^  ([a-z]+) ", run(JITLENS, "--help").stdout, re.M)

needs_git = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")


def assert_whole_stacks(text):
    assert_share(parse_folded(text), lambda s: s.is_whole and s.holds("main", "run", "step"), 0.99,
                 among=lambda s: s.holds("stir"))


def assert_writes_a_dump(folder, program):
    run(program, "-s", "0", DEMO, env=environment(folder, "jitdump"))
    (dump,) = folder.glob("*.dump")
    assert "6 functions" in run(JITLENS, "check", dump).stdout
    dump.unlink()


def build_with_cmake(folder, finding, *options):
    sources = " ".join(f'"{path}"' for path in TOY_PROGRAM)
    (folder / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        project(user C)
        {finding}
        add_library(toy OBJECT {sources})
        target_link_libraries(toy PRIVATE jitlens::static)
        foreach(kind static shared)
            add_executable(toy_${{kind}} $<TARGET_OBJECTS:toy>)
            target_link_libraries(toy_${{kind}} PRIVATE jitlens::${{kind}})
        endforeach()""")
    run("cmake", "-S", folder, "-B", folder / "build", *options)
    run("cmake", "--build", folder / "build", "-j2")
    for kind in ("static", "shared"):
        assert_writes_a_dump(folder, folder / "build" / f"toy_{kind}")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Installed from a clone, through DESTDIR, and copied; then uninstalled, and the clone gone."""
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    folder = tmp_path_factory.mktemp("install")
    run("git", "clone", "-q", "--depth=1", ROOT.as_uri(), folder / "clone")
    run("make", "install", "PREFIX=/opt/jit lens", f"DESTDIR={folder}/root",
        f"CMAKE_FLAGS={QUICKLY}", cwd=folder / "clone", timeout=1800)
    installed = folder / "root" / "opt" / "jit lens"
    run("cp", "-a", installed, folder / "moved")
    run("make", "uninstall", f"DESTDIR={folder}/root", cwd=folder / "clone")
    assert not [path for path in installed.rglob("*") if not path.is_dir()]
    run("rm", "-rf", folder / "clone")
    return folder / "moved"


def test_installed_manuals_and_service(prefix):
    for name in ["man/man1/jitlens.1", "bash-completion/completions/jitlens", "jitlens/jitlens.c",
                 "zsh/site-functions/_jitlens", "doc/jitlens/docs/library.md"]:
        assert (prefix / "share" / name).stat().st_size
    unit = (prefix / "lib" / "systemd" / "system" / "jitlens.service").read_text()
    assert '\nExecStart="/opt/jit lens/bin/jitlens" record ' in unit


def test_installed_command_and_pkg_config(prefix, tmp_path):
    (library,) = prefix.rglob("libjitlens.so.1")
    dynamic = run("readelf", "-d", library).stdout
    assert "soname: [libjitlens.so.1]" in dynamic
    assert re.findall(r"library: \[(?!ld-)(.*)\]", dynamic) == ["libc.so.6"]
    variables = {**os.environ, "PKG_CONFIG_PATH": str(library.parent / "pkgconfig"),
                 "PATH": f"{prefix}/bin:{os.environ['PATH']}",
                 "LD_LIBRARY_PATH": str(library.parent)}
    flags = run("pkg-config", "--cflags", "--libs", "jitlens", env=variables).stdout.split()
    run("gcc", *TOY_PROGRAM, *flags, "-o", tmp_path / "toy")
    assert_whole_stacks(run("sh", "-ec", MAIN_JOB, cwd=tmp_path, env=variables).stdout)


def test_installed_cmake_package(prefix, tmp_path):
    build_with_cmake(tmp_path, "find_package(jitlens 1.0 REQUIRED)",
                     f"-DCMAKE_PREFIX_PATH={prefix}")


@needs_git
def test_fetch_content_needs_none_of_the_commands_dependencies(tmp_path):
    commit = run("git", "-C", ROOT, "rev-parse", "HEAD").stdout.strip()
    build_with_cmake(tmp_path, f"""
        include(FetchContent)
        FetchContent_Declare(jitlens GIT_REPOSITORY "{ROOT.as_uri()}" GIT_TAG {commit})
        FetchContent_MakeAvailable(jitlens)""", "-DCMAKE_DISABLE_FIND_PACKAGE_PkgConfig=ON")
    assert "ZYDIS" not in (tmp_path / "build" / "CMakeCache.txt").read_text()


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    run(ROOT / "packaging" / "make-packages", BUILD, folder)
    return folder


def test_deb_depends_on_each_library_that_it_links(packages):
    (deb,) = packages.glob("*.deb")
    depends = re.findall(r"(?:^|, )([^ ,\n]+)", run("dpkg-deb", "-f", deb, "Depends").stdout)
    provided = run("dpkg", "-L", *depends).stdout
    needed = re.findall(r"library: \[(.*)\]", run("readelf", "-d", JITLENS).stdout)
    assert len(needed) > 5 and not [name for name in needed if f"/{name}\n" not in provided]


@pytest.fixture(scope="module")
def unpacked(packages, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    run("dpkg-deb", "-x", *packages.glob("*.deb"), folder)
    return folder / "usr"


def test_deb_has_its_files_where_debian_looks(unpacked):
    for name in ["man/man1/jitlens.1.gz", "bash-completion/completions/jitlens",
                 "zsh/vendor-completions/_jitlens"]:
        assert (unpacked / "share" / name).stat().st_size
    unit = (unpacked / "lib" / "systemd" / "system" / "jitlens.service").read_text()
    assert '\nExecStart="/usr/bin/jitlens" record ' in unit


def test_deb_has_a_notice_for_each_part_of_libiberty_that_is_linked(unpacked):
    notices = (unpacked / "share" / "doc" / "jitlens" / "copyright").read_text()
    archive = re.search(r"JITLENS_IBERTY:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text())[1]
    linked = set(run("nm", "-g", "--defined-only", "--format=just-symbols", JITLENS).stdout.split())
    members = re.findall(r":([\w-]+)\.o:\w+ \w (\w+)", run("nm", "-gA", archive).stdout)
    parts = {part for part, symbol in members if symbol in linked}
    assert parts and parts == set(re.findall(r"^  ([\w-]+)\.c ", notices, re.M))
    assert (ROOT / "LICENSE").read_text() in notices
    assert all(map(os.path.exists, re.findall(r"/usr/share/common-licenses/[\w.-]*\w", notices)))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can run dpkg --install")
def test_deb_installs_and_does_the_main_job(packages, tmp_path):
    result = in_own_mounts(f"""
        mkdir layers && mount -t tmpfs none layers
        for tree in usr etc var; do
            mkdir layers/$tree layers/$tree.work
            mount -t overlay -o "lowerdir=/$tree,upperdir=layers/$tree,workdir=layers/$tree.work" \
                none /$tree
        done
        dpkg --no-triggers --install "$1" >&2
        toy=/usr/share/doc/jitlens/examples/toy
        [ -d $toy ] || toy='{DEMO.parent}'  # small systems tell dpkg to leave documents out
        gcc $toy/*.c $(pkg-config --cflags --libs jitlens) -o toy
        PATH=/usr/bin:/bin
        {MAIN_JOB}""", *packages.glob("*.deb"), cwd=tmp_path)
    assert_whole_stacks(result.stdout)


def test_library_alone_installs_from_the_tarball(packages, tmp_path):
    (tarball,) = packages.glob("*.tar.gz")
    with tarfile.open(tarball) as archive:
        assert not [name for name in archive.getnames() if re.search(r"/(build|\.git)/", name)]
    run("tar", "-xf", tarball, "-C", tmp_path)
    run("make", "install-library", f"PREFIX={tmp_path}/prefix",
        f"CMAKE_FLAGS={QUICKLY} -DCMAKE_DISABLE_FIND_PACKAGE_PkgConfig=ON -DJITLENS_WITH_GDB=OFF",
        cwd=tmp_path / tarball.name.removesuffix(".tar.gz"))
    assert not (tmp_path / "prefix" / "bin").exists()
    run("gcc", *TOY_PROGRAM, f"-I{tmp_path}/prefix/include", *tmp_path.glob("prefix/**/*.a"),
        "-pthread", "-o", tmp_path / "toy")
    assert_writes_a_dump(tmp_path, tmp_path / "toy")
    assert "compiled out" in run(tmp_path / "toy", DEMO, env=environment(tmp_path, "gdb"),
                                 status=1).stderr


def options_of(command):
    return re.findall(r"^ +(?:-., )?(--[\w-]+)(?: [^a-z ]+(?= ))? +(.*)",
                      run(JITLENS, command, "--help").stdout, re.M)


def test_man_page_has_every_option():
    page = run("groff", "-man", "-Tascii", "-ww", "-rLL=400n", "-P-cbou",
               BUILD / "packaging" / "jitlens.1")
    assert page.stderr == ""
    sections = re.split(r"^   jitlens (?=[a-z])", page.stdout, flags=re.M)[1:]
    assert [section.split()[0] for section in sections] == COMMANDS
    for command, section in zip(COMMANDS, sections):
        for option, text in options_of(command):
            assert option == "--help" or (option in section and text in " ".join(section.split()))


def complete_in_bash(*words):
    script = f"""source {BUILD}/packaging/jitlens.bash
        COMP_WORDS=(jitlens "$@"); COMP_CWORD=$#; _jitlens; echo "${{COMPREPLY[@]}}" """
    return sorted(run("bash", "-uc", script, "bash", *words).stdout.split())


def test_bash_completion():
    assert complete_in_bash("re") == ["record", "report"]
    assert complete_in_bash("export", "-f", "s") == ["speedscope", "svg"]
    assert complete_in_bash("record", "--sampler", "=") == ["auto", "bpf", "perf", "ptrace"]
    assert "node" in complete_in_bash("record", "--", "nod")
    for command in COMMANDS:
        assert complete_in_bash(command, "--") == sorted(dict(options_of(command)))


def test_zsh_completion(tmp_path):
    (tmp_path / ".zshrc").write_text(
        f"fpath=({BUILD}/packaging $fpath); autoload compinit; compinit -uD; bindkey -e\n")
    lines = ["jitlens ann", "jitlens export --format spe", "jitlens record --samp\tpt",
             "jitlens record -- xarg"]
    typing = "".join(f"zpty -w shell $'{line}\\t\\C-aprint -r -- >>out '\n" for line in lines)
    run("zsh", "-fc", f"zmodload zsh/zpty; zpty shell zsh -di\nzpty -w shell 'echo rea\"\"dy'\n"
        f"zpty -r shell seen '*ready*'\n{typing}zpty -w shell exit; zpty -r shell",
        cwd=tmp_path, env={**os.environ, "ZDOTDIR": str(tmp_path), "TERM": "vt100"}, timeout=60)
    assert (tmp_path / "out").read_text().splitlines() == [
        "jitlens annotate", "jitlens export --format speedscope",
        "jitlens record --sampler=ptrace", "jitlens record -- xargs"]
