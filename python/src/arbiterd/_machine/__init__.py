"""The state machine that follows the daemon's remedies for a whole run.

It has no thread, clock, randomness or connection, so the same evidence and decisions always give the same
commands. Each piece of work is a `Program`. A driver resumes one program at a time, and carries out the
commands that it yields.
"""
