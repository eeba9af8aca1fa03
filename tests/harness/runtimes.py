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
    return tool(f"java{version}") / "lib" / "jvm"


def javac_command(version, folder):
    """Compiles Xerces, from the JDK's own sources: some 500 files."""
    with zipfile.ZipFile(jdk(version) / "lib/src.zip") as sources:
        names = [name for name in sources.namelist()
                 if name.startswith("java.xml/com/sun/org/apache/xerces/") and
                 name.endswith(".java")]
        sources.extractall(folder, names)
    return [jdk(version) / "bin/javac", "-nowarn", "--patch-module", "java.xml=java.xml", "-d",
            "classes", *names]


def build_java_shapes(folder):
    """Returns a function that gives the command for a JDK, a mode, an amount and some flags."""
    home = jdk(11)
    run(home / "bin/javac", "-d", folder, PROGRAMS / "java/Shapes.java")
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
