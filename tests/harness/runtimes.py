"""The Java and .NET programs that tests and benchmarks run."""

import json
import shutil
import zipfile
from pathlib import Path

from harness import PROGRAMS, run, tool

NO_JAVA_INLINING = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Shapes*::*"]


def jdk(version):
    """The home of a JDK. 17 stands for the distribution's own."""
    if version == 17:
        return Path(shutil.which("javac")).resolve().parents[1]
    return tool("java8") if version == 8 else tool(f"java{version}") / "lib" / "jvm"


def shared_copy(home, folder):
    """Links to a runtime's files, where an ordinary user can reach them. Gives the new home."""
    if str(home).startswith("/usr/"):
        return home
    root = next(path for path in [home, *home.parents] if Path(f"{path}.lock").exists())
    run("cp", "-al", root, folder / "runtime")
    return folder / "runtime" / home.relative_to(root)


def is_java_name(frame):
    return not frame.startswith(("[jit", "[interpreted"))


def javac_command(version, folder):
    """Compiles Xerces, from the sources of JDK 8 or 25: some 500 files."""
    archive = jdk(8) / "src.zip" if version == 8 else jdk(25) / "lib/src.zip"
    with zipfile.ZipFile(archive) as sources:
        names = [name for name in sources.namelist()
                 if "com/sun/org/apache/xerces/" in name and name.endswith(".java")]
        sources.extractall(folder, names)
    (folder / "classes").mkdir(exist_ok=True)
    options = ["-XDignore.symbol.file"] if version == 8 else ["--patch-module", "java.xml=java.xml"]
    return [jdk(version) / "bin/javac", "-nowarn", *options, "-d", "classes", *names]


def build_java_shapes(folder):
    """Returns a function that gives the command for a JDK, a mode, an amount and some flags."""
    home = jdk(11)
    run(home / "bin/javac", "--release", 8, "-d", folder, PROGRAMS / "java/Shapes.java",
        PROGRAMS / "java/Names.java")
    run("gcc", "-O2", "-shared", "-fPIC", f"-I{home}/include", f"-I{home}/include/linux",
        PROGRAMS / "java/shapes.c", "-o", folder / "libshapes.so")
    return lambda version, mode, amount, *flags: [
        jdk(version) / "bin/java", "-cp", folder, f"-Djava.library.path={folder}", *flags,
        "Shapes", mode, amount]


def dotnet_root(release="dotnet"):
    return tool(release) / "lib" / "dotnet"


def csc_command(source, folder, *flags, release="dotnet"):
    """Compiles a C# file for a release of the runtime, with the compiler of .NET 10."""
    [framework] = dotnet_root(release).glob("shared/Microsoft.NETCore.App/*")
    [compiler] = dotnet_root().glob("sdk/*/Roslyn/bincore/csc.dll")
    (folder / f"{source.stem}.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": {
        "framework": {"name": "Microsoft.NETCore.App", "version": framework.name},
        "configProperties": {"System.Globalization.Invariant": True}}}))
    libraries = ["Private.CoreLib", "Runtime", "Console", "Diagnostics.StackTrace"]
    return ["env", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1", dotnet_root() / "dotnet", compiler,
            "-nologo", "-optimize+", f"-out:{folder}/{source.stem}.dll", *flags,
            *(f"-r:{framework}/System.{name}.dll" for name in libraries), source]


def build_dotnet(source, folder, *flags, release="dotnet"):
    """Returns the command that runs it."""
    run(*csc_command(source, folder, *flags, release=release))
    return [dotnet_root(release) / "dotnet", folder / f"{source.stem}.dll"]


def build_dotnet_shapes(folder, *flags, release="dotnet"):
    """Returns the command, which still lacks a mode and the milliseconds."""
    return build_dotnet(PROGRAMS / "Shapes.cs", folder, *flags, release=release)


def fsc_command(folder):
    """Compiles a few lines of F#. That compiler is precompiled, and has embedded PDBs."""
    [framework] = dotnet_root().glob("shared/Microsoft.NETCore.App/*")
    [compiler] = dotnet_root().glob("sdk/*/FSharp/fsc.dll")
    (folder / "sums.fs").write_text('module Sums\nprintfn "%d" (List.sum [for i in 1..9 -> i])\n')
    libraries = [*framework.glob("*.dll"), compiler.with_name("FSharp.Core.dll")]
    return ["env", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1", dotnet_root() / "dotnet", compiler,
            "--nologo", "--noframework", "--targetprofile:netcore", "--target:library",
            f"--out:{folder}/sums.dll", *(f"-r:{each}" for each in libraries), folder / "sums.fs"]
