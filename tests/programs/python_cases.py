"""python_cases.py CASE: each spends its time in spin(), by another way."""

import asyncio
import gc
import os
import random
import sys
import threading
import time


def spin(seconds=0.3):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        # Asking for CPU time lets the kernel preempt, which would draw ptrace's samples to it.
        pause = time.monotonic() + 0.005
        while time.monotonic() < pause:
            total = sum([number * number for number in range(60)])  # light
            total = 7 ** (3000 + total % 2)  # heavy


def long_spin():
    """Reading an interpreter's debug data can take the recorder a good part of a short one."""
    spin(1)


def tasks():
    async def inner():
        await asyncio.sleep(0)
        spin(0.01)

    async def outer():
        for _ in range(15):
            await inner()

    async def both():
        await asyncio.gather(outer(), outer())
    asyncio.run(both())


def greenlets():
    from greenlet import greenlet

    def task():
        while True:
            spin(0.005)
            greenlet.getcurrent().parent.switch()

    def nested(depth, other):
        return list(map(nested, [depth - 1], [other])) if depth else other.switch()
    others = [greenlet(task) for _ in range(4)]
    for turn in range(60):
        nested(turn % 7, others[turn % 4])


def workers():
    for _ in range(30):
        if os.fork() == 0:
            spin(0.01)
            os._exit(0)
        os.wait()


def ping(depth):
    return pong(depth) if depth else spin()


def pong(depth):
    return ping(depth - 1)


def deep():
    ping(450)


def names():
    def renamed():
        spin(0.5)
        threading.current_thread().name = "second name"
        vars(threading.current_thread())  # which gives the object a dictionary
        spin(0.5)
    thread = threading.Thread(target=renamed, name="a name of more than 15 bytes: ñ")
    thread.start()
    thread.join()


def waits():
    def blocked():
        lock.acquire()
    lock = threading.Lock()
    lock.acquire()
    thread = threading.Thread(target=blocked)
    thread.start()
    time.sleep(0.5)
    lock.release()


def remade():
    """Each turn's code is freed before the next, and differs from it only in its class and line."""
    end, dice = time.thread_time() + 0.4, random.Random(1)
    while time.thread_time() < end:
        kind = dice.randrange(2)
        names = {"call": (first_kind, second_kind)[kind], "size": 20000}
        exec(f"class C{kind}:\n def f():" + "\n" * (1 + kind) + f"  3 ** size\ncall(C{kind}.f)\n"
             f"del C{kind}.f", names)
        names.clear()
        gc.collect(0)


def first_kind(function):
    function()


def second_kind(function):
    function()


def thrown():
    def catcher():
        try:
            yield
        except ValueError:
            spin()
        yield

    def middle():
        yield from catcher()

    def delegator():
        yield from middle()
    generator = delegator()
    next(generator)
    generator.throw(ValueError)


def forever():
    print("ready", flush=True)
    spin(600)


globals()[sys.argv[1]]()
