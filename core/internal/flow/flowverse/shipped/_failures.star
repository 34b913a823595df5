"""What the shipped flows make of a failed turn or command."""

# Trying again cannot mend these.
HOPELESS = ["refused", "missing", "unlisted", "retired", "sandboxed", "unsupported", "script"]

# Waiting may mend these.
BUSY = ["throttled", "spent", "dropped", "contended"]

# Only a new session mends these.
DEAD = ["overflow", "lost"]

# A shell's statuses for a command that it cannot find or start.
UNRUNNABLE = [126, 127]

def backoff(first, failures):
    """Returns the wait after so many failures in a row."""
    return first * (1 << min(failures - 1, 6))

def tail(output):
    """Returns the part of a command's output that tells why it failed, and what the fence had to do with that.

    output is a command's result, or the value of its failed attempt.
    """
    return output["excerpt"] if type(output) == "dict" else output.excerpt

def patiently(speaker, prompt, **options):
    """Takes a turn of an agent or a session, and waits out up to three busy spells."""
    for failures in range(1, 5):
        turn = attempt(speaker.turn, prompt, **options)
        if turn.ok:
            return turn.value
        if turn.error.kind not in BUSY or failures == 4:
            fail(turn.error)
        sleep(backoff(30, failures))

def hopefully(fn, *args):
    """Is attempt(), but a failure that all other work would meet too ends the run, for --resume."""
    tried = attempt(fn, *args)
    if not tried.ok and tried.error.kind in HOPELESS + BUSY:
        fail(tried.error)
    return tried

def each_hopefully(items, fn, limit = None):
    """Is each(), with hopefully() for attempt()."""

    def task(item):
        return lambda: hopefully(fn, item)

    return parallel([task(item) for item in items], limit = limit)
