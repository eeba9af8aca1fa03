"""The Java and .NET programs that tests and benchmarks run."""

import json
import os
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


def build_dotnet_shapes(folder):
    """Returns the command, which still lacks a mode and the milliseconds."""
    root = tool("dotnet") / "lib" / "dotnet"
    framework = next(root.glob("shared/Microsoft.NETCore.App/*"))
    libraries = ["Private.CoreLib", "Runtime", "Console"]
    run(root / "dotnet", next(root.glob("sdk/*/Roslyn/bincore/csc.dll")), "-nologo", "-optimize+",
        f"-out:{folder}/Shapes.dll", *(f"-r:{framework}/System.{name}.dll" for name in libraries),
        PROGRAMS / "Shapes.cs", env={**os.environ, "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"})
    (folder / "Shapes.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": {
        "framework": {"name": "Microsoft.NETCore.App", "version": framework.name},
        "configProperties": {"System.Globalization.Invariant": True}}}))
    return [root / "dotnet", folder / "Shapes.dll"]
