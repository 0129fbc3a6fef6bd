"""Reaching the daemon: the channel, calls and their retries."""
