"""
traced_roles.py family | forever | exec PROGRAM...: CPU time in a thread, a forked worker and the
main thread. Each role names its thread, and prints "NAME MILLISECONDS TRACER".
"""

import os
import subprocess
import sys
import threading
import time
from pathlib import Path


def burn(name, seconds):
    Path("/proc/thread-self/comm").write_text(name)
    start = time.thread_time()
    while time.thread_time() < start + seconds:
        sum(range(20000))
    tracer = Path("/proc/thread-self/status").read_text().split("TracerPid:")[1].split()[0]
    print(name, round(time.thread_time() * 1000), tracer, flush=True)


if sys.argv[1] == "forever":
    while True:
        burn("leader", 0.1)
elif sys.argv[1] == "exec":
    while "TracerPid:\t0" in Path("/proc/self/status").read_text():
        burn("leader", 0.01)
    os.execv(sys.argv[2], sys.argv[2:])
if os.fork() == 0:
    burn("worker", 0.3)
    os._exit(0)
os.wait()
thread = threading.Thread(target=burn, args=("helper", 0.2))
thread.start()
thread.join()
subprocess.run(["awk", '/TracerPid/ { print "child", 0, $2 }', "/proc/self/status"], check=True)
burn("leader", 0.2)
