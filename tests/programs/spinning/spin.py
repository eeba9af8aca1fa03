import time


def leaf():
    return sum(i * i for i in range(2000))


def middle():
    return leaf() + 1


def outer():
    end = time.process_time() + 1.5
    while time.process_time() < end:
        middle()


outer()
