"""Runs a shell script as root in an emulated arm64 guest: Debian's packages, and no network.

The guest installs our package. It sees the checkout, read-only and at the same path, and shares
the folder /out with us.
"""

import shutil
from pathlib import Path

from harness import BUILD, PROGRAMS, ROOT, run, tool
from harness.guest import Results

INIT = """#!/busybox sh
for module in /modules/*.ko; do [ -e "$module" ] && /busybox insmod "$module"; done
/busybox mkdir -p /dev /new
/busybox mount -t devtmpfs dev /dev
/busybox mount -t ext4 /dev/vda /new
/busybox mkdir -p /new/out /new{root}
/busybox mount -t 9p -o trans=virtio,msize=262144 out /new/out
/busybox mount -t 9p -o trans=virtio,msize=262144,ro checkout /new{root}
exec /busybox switch_root /new /bin/bash /out/script
"""

# step NAME COMMAND... keeps a command's messages and status.
SCRIPT = """export PATH=/usr/bin:/usr/sbin HOME=/root LANG=C.UTF-8
busybox mount -t proc proc /proc; busybox mount -t sysfs sys /sys
busybox mount -t devtmpfs dev /dev; busybox mkdir -p /dev/pts /dev/shm
busybox mount -t devpts pts /dev/pts; busybox mount -t tmpfs shm /dev/shm
busybox mount -t cgroup2 none /sys/fs/cgroup; busybox ip link set lo up
busybox --install -s /usr/sbin; ln -s /proc/self/fd /dev/fd
step() {{
    name=$1; shift
    "$@" >"/out/$name.log" 2>&1
    echo $? >"/out/$name.status"
}}
chmod 1777 /tmp; cd /tmp
echo 2 >/proc/sys/kernel/perf_event_paranoid
step install dpkg --install /out/jitlens.deb
{script}
dmesg >/out/kernel.log
busybox poweroff -f
"""


def arm64_package():
    """Builds the .deb, or brings it up to date."""
    run("make", "-C", ROOT, f"BUILD={BUILD}", "package-arm64", timeout=1800)
    [package] = (BUILD / "arm64" / "packages").glob("*_arm64.deb")
    return package


class Arm64Guest(Results):
    def __init__(self, folder):
        self.folder = Path(folder)
        self.out = self.folder / "out"
        self.out.mkdir(parents=True)
        shutil.copy(arm64_package(), self.out / "jitlens.deb")

    def add_program(self, name, *flags):
        """Builds a file of tests/programs as /out/NAME, with signed return addresses."""
        run("aarch64-linux-gnu-gcc", f"--sysroot={tool('arm64-root')}/tree", "-O2", "-g",
            "-D_GNU_SOURCE", "-pthread", "-mbranch-protection=standard", PROGRAMS / f"{name}.c",
            "-o", self.out / name, *flags)

    def _make_initrd(self, kernel):
        start = self.folder / "start"
        shutil.copytree(kernel / "modules", start / "modules")
        shutil.copy(tool("arm64-root") / "tree/usr/bin/busybox", start)
        (start / "init").write_text(INIT.format(root=ROOT))
        (start / "init").chmod(0o755)
        run("sh", "-c", "find . | cpio --quiet -o -H newc -R 0:0 >../initrd", cwd=start)
        return self.folder / "initrd"

    def boot(self, pages, script, timeout=1500):
        """Pages are 4k, 16k or 64k. The CPU signs pointers, by a hash that is quick to emulate."""
        kernel, console = tool(f"arm64-kernel-{pages}", timeout=7200), self.folder / "console"
        (self.out / "script").write_text(SCRIPT.format(script=script))
        shares = [word for tag, path in (("out", self.out), ("checkout", f"{ROOT},readonly=on"))
                  for word in ("-fsdev", f"local,id={tag},security_model=none,path={path}",
                               "-device", f"virtio-9p-device,fsdev={tag},mount_tag={tag}")]
        run("qemu-system-aarch64", "-machine", "virt", "-cpu", "max,pauth-impdef=on,sve=off",
            "-smp", 2, "-m", 3072, "-nic", "none", "-display", "none", "-no-reboot",
            "-serial", f"file:{console}", *shares, "-device", "virtio-blk-device,drive=root",
            "-drive", f"id=root,if=none,format=raw,snapshot=on,file={tool('arm64-root')}/root.img",
            "-kernel", kernel / "vmlinuz", "-initrd", self._make_initrd(kernel),
            "-append", "console=ttyAMA0 quiet panic=-1", timeout=timeout)
        assert (self.out / "kernel.log").exists(), console.read_text(errors="replace")
        return self
