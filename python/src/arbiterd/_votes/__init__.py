"""Votes on answers, with no steps to write: `vote` and `ask`."""
