"""stuck.py IDLE BUSY: two threads in a deadlock, so many idle ones, and so many that spin."""

import queue
import sys
import threading

locks = [threading.Lock(), threading.Lock()]
both_hold_one = threading.Barrier(2)


def take_both(first):
    with locks[first]:
        both_hold_one.wait()
        with locks[not first]:
            pass


def transfer(first):
    take_both(first)


def await_work():
    queue.Queue().get()


def spin():
    while True:
        pass


def work():
    spin()


def start(name, function, *arguments):
    threading.Thread(target=function, name=name, args=arguments, daemon=True).start()


start("left", transfer, 0)
start("right", transfer, 1)
for _ in range(int(sys.argv[1])):
    start("idle", await_work)
for _ in range(int(sys.argv[2])):
    start("busy", work)
print("ready", flush=True)
sys.stdin.read()
