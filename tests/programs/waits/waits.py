"""Each function waits in one way until the main thread has slept for two minutes."""

import asyncio
import os
import socket
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor

lock = threading.Lock()
ours, silent = socket.socketpair()


def on_lock():
    with lock:
        pass


def on_socket():
    ours.makefile().readline()


def on_result():
    Future().result()


def for_clients():
    socket.create_server(("127.0.0.1", 0)).accept()


def for_events():
    asyncio.new_event_loop().run_forever()


def nap():
    time.sleep(120)


lock.acquire()
pool = ThreadPoolExecutor(12)
for job in on_lock, on_lock, on_lock, on_socket, on_result, for_clients, for_events:
    pool.submit(job)
together = threading.Barrier(5)
list(pool.map(lambda _: together.wait(), range(5)))
nap()
os._exit(0)
