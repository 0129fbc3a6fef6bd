"""Prints each change to the Python package's public names and signatures that could break a caller.

Usage: python python_names.py RELEASED_SOURCES NEW_SOURCES
"""

import sys

import griffe


def breaks_callers(change: griffe.Breakage) -> bool:
    # buf checks the messages, whose constructors take keywords alone.
    return not change.obj.path.startswith("arbiterd.arbiter_pb2.")


def main(released: str, new: str) -> None:
    packages = [
        griffe.load("arbiterd", search_paths=[path], resolve_aliases=True) for path in (released, new)
    ]
    for change in filter(breaks_callers, griffe.find_breaking_changes(*packages)):
        print(f"{change.obj.path}: {change.kind.value}: {change.old_value} -> {change.new_value}")


if __name__ == "__main__":
    main(*sys.argv[1:])
