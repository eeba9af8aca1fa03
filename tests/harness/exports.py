"""Reads each export format back into stacks, checking its structure on the way."""

import gzip
import json
import re
from itertools import islice
from xml.etree import ElementTree

from harness import Stack, firefox, parse_folded

SVG = "{http://www.w3.org/2000/svg}"


def _varints(data):
    value = shift = 0
    for byte in data:
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            yield value
            value = shift = 0


def _message(data):
    """The fields of a protocol buffer, as lists by their numbers."""
    fields, stream = {}, iter(data)
    numbers = _varints(stream)
    for tag in numbers:
        is_fixed = tag & 7 == 1
        value = int.from_bytes(islice(stream, 8), "little") if is_fixed else next(numbers)
        if tag & 7 == 2:
            value = bytes(next(stream) for _ in range(value))
        fields.setdefault(tag >> 3, []).append(value)
    return fields


def pprof_stacks(data):
    """A stack's thread is the name of the sample type that counts it."""
    profile = _message(gzip.decompress(data))
    strings = [text.decode() for text in profile[6]]
    types, samples, locations, functions = (
        [_message(row) for row in profile.get(field, [])] for field in (1, 2, 4, 5))
    names = {row[1][0]: strings[row[2][0]] for row in functions}
    lines = {row[1][0]: [names[_message(line)[1][0]] for line in row[4]] for row in locations}
    stacks = []
    for sample in samples:
        frames = [name for location in _varints(sample[1][0]) for name in lines[location]][::-1]
        values = list(_varints(sample[2][0]))
        assert len(values) == len(types)
        stacks += [Stack(strings[kind[1][0]], frames, value)
                   for kind, value in list(zip(types, values))[::2] if value]
    return stacks


def speedscope_stacks(data):
    document = json.loads(data)
    names = [frame["name"] for frame in document["shared"]["frames"]]
    for profile in document["profiles"]:
        assert len(profile["samples"]) == len(profile["weights"])
        assert abs(sum(profile["weights"]) - profile["endValue"]) < 1e-6
    return [Stack(profile["name"], [names[frame] for frame in frames], weight)
            for profile in document["profiles"]
            for frames, weight in zip(profile["samples"], profile["weights"])]


def svg_frames(data):
    """The tooltip and the rectangle of each frame."""
    root = ElementTree.fromstring(data)
    assert {element.tag.removeprefix(SVG) for element in root.iter()} <= {
        "svg", "style", "rect", "text", "circle", "g", "title"}
    return [(frame.find(SVG + "title").text, frame.find(SVG + "rect").attrib)
            for frame in root.iter(SVG + "g")]


def svg_stacks(data):
    stacks, path = [], []
    for tooltip, box in svg_frames(data):
        name, count = re.fullmatch(r"(.*) \((\d+) samples, [^()]*\)", tooltip).groups()
        while path and path[-1][0] + float(box["height"]) + 1 != float(box["y"]):
            path.pop()
        if path:
            caller = path[-1][1]
            caller.count -= int(count)
            stack = Stack(caller.thread, caller.frames + [name], int(count))
            if len(path) == 1:
                stack = Stack(name, [], int(count))
        else:
            stack = Stack("", [], int(count))
        path.append((float(box["y"]), stack))
        stacks.append(stack)
    return [stack for stack in stacks if stack.count]


READERS = {
    "folded": lambda data: parse_folded(data.decode()),
    "firefox": lambda data: firefox.stacks(json.loads(data)),
    "pprof": pprof_stacks,
    "speedscope": speedscope_stacks,
    "svg": svg_stacks,
}
