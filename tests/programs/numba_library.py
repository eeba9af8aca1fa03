"""numba_library.py ROUNDS: spends its time in the NumPy functions that numba's authors wrote."""

import sys

import numpy
from numba import njit


@njit
def summarise(values):
    return (numpy.sort(values)[0] + numpy.median(values) + numpy.convolve(values, values[:50])[0]
            + numpy.argsort(values, kind="mergesort")[0])


numbers = numpy.random.default_rng(1).random(100_000)
for _ in range(int(sys.argv[1])):
    summarise(numbers)
