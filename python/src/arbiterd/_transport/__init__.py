"""Reaching the daemon: the channel, calls, streams and their retries."""
