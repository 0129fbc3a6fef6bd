"""Gated steps in Temporal workflows. Install it with the extra `temporal`."""

from arbiterd.temporal._plugin import Plugin
from arbiterd.temporal._reviews import Denied
from arbiterd.temporal._run import Run

__all__ = ["Denied", "Plugin", "Run"]
