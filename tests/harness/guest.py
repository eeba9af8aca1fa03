"""Runs a shell script as root on one of Debian's kernels, in an emulated guest with no network."""

import base64
import io
import re
import shutil
import tarfile
from pathlib import Path

from harness import JITLENS, run, tool

# An initramfs cannot be the root of another mount namespace, so the files move to a tmpfs.
INIT = """#!/bin/busybox sh
/bin/busybox mkdir /new
/bin/busybox mount -t tmpfs -o mode=755,size=90% root /new
for name in /*; do [ "$name" = /new ] || /bin/busybox cp -a "$name" /new/; done
/bin/busybox chroot /new /bin/busybox --install -s /bin
exec /bin/busybox switch_root /new {first_process}
"""

MOUNTS = """
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
mount -t cgroup2 none /sys/fs/cgroup; echo +pids >/sys/fs/cgroup/cgroup.subtree_control
"""

# step NAME COMMAND... keeps a command's messages and status. /out comes back by a serial line.
SCRIPT = """#!/bin/sh
export PATH=/usr/bin:/bin
{mounts}
step() {{
    name=$1; shift
    "$@" >"/out/$name.log" 2>&1
    echo $? >"/out/$name.status"
}}
chmod 1777 /tmp /out; cd /tmp
{script}
dmesg >/out/kernel.log
stty -F /dev/ttyS1 raw; tar -cz -C /out . | base64 >/dev/ttyS1
poweroff -f
"""


class Results:
    """What a guest's steps left in the folder `out`."""

    def log(self, name, status=0):
        """What a step printed. It must have ended with that status."""
        text = (self.out / f"{name}.log").read_text(errors="replace")
        assert int((self.out / f"{name}.status").read_text()) == status, text
        return text

    def profile(self, name):
        """What a step saved as /out/NAME.jitlens."""
        self.log(name)
        return self.out / f"{name}.jitlens"


class Guest(Results):
    def __init__(self, folder):
        self.folder = Path(folder)
        self.root, self.out = self.folder / "root", self.folder / "out"
        for name in ("proc", "sys", "dev", "tmp", "run", "out", "var/lib"):
            (self.root / name).mkdir(parents=True)
        self.add_file("/bin/busybox", "/bin/busybox")
        self.add_program(JITLENS)

    def _place(self, path):
        place = self.root / str(path).lstrip("/")
        place.parent.mkdir(parents=True, exist_ok=True)
        return place

    def add_file(self, source, path):
        shutil.copy(source, self._place(path))

    def add_text(self, text, path):
        self._place(path).write_text(text)
        self._place(path).chmod(0o755 if text.startswith("#!") else 0o644)

    def add_program(self, source, path=None):
        """With the libraries that it needs. By default it goes on the guest's PATH."""
        self.add_file(source, path or f"/usr/bin/{Path(source).name}")
        for library in re.findall(r"\s(/\S+) \(", run("ldd", source, status=None).stdout):
            self.add_file(library, library)

    def boot(self, kernel, script, first_process="/script"):
        """Another first process must mount the kernel's file systems, and run /script."""
        mounts = MOUNTS if first_process == "/script" else ""
        self.add_text(SCRIPT.format(mounts=mounts, script=script), "/script")
        self.add_text(INIT.format(first_process=first_process), "/init")
        run("sh", "-c", "find . | cpio --quiet -o -H newc -R 0:0 >../initrd", cwd=self.root)
        shutil.rmtree(self.root)
        console, line = self.folder / "console", self.folder / "line"
        # With a thread for each CPU, one can run a stale int3 as the other patches the kernel.
        run("qemu-system-x86_64", "-accel", "tcg,thread=single", "-cpu", "max", "-smp", 2,
            "-m", 2048, "-nic", "none", "-display", "none", "-no-reboot",
            "-serial", f"file:{console}", "-serial", f"file:{line}",
            "-kernel", tool(f"kernel-{kernel}") / "vmlinuz",
            "-initrd", self.folder / "initrd", "-append", "console=ttyS0 quiet panic=-1",
            timeout=800)
        (self.folder / "initrd").unlink()
        assert line.stat().st_size, console.read_text(errors="replace")
        with tarfile.open(fileobj=io.BytesIO(base64.b64decode(line.read_bytes()))) as archive:
            archive.extractall(self.out)
        return self
