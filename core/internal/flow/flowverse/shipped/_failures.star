"""What the shipped flows make of a failed turn or command."""

# Kinds of failure that trying again cannot fix.
HOPELESS = ["refused", "missing", "unlisted", "retired", "sandboxed", "unsupported", "script"]

# Kinds of failure that may pass after a wait.
BUSY = ["throttled", "spent", "dropped", "contended"]

# Kinds of failure after which the agent needs a new session.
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

def retrying(first_wait, fn, *args, **options):
    """Calls fn, and retries it up to three times, after a wait, while a server is busy or down."""
    for failures in range(1, 5):
        tried = attempt(fn, *args, **options)
        if tried.ok:
            return tried.value
        if tried.error.kind not in BUSY or failures == 4:
            fail(tried.error)
        sleep(backoff(first_wait, failures))

def patiently(speaker, prompt, **options):
    """Takes a turn of an agent or a session, and retries it while the provider is busy."""
    return retrying(30, speaker.turn, prompt, **options)

def hopefully(fn, *args):
    """Like attempt(), but a failure that all other work would meet too ends the run, so that the user can resume it."""
    tried = attempt(fn, *args)
    if not tried.ok and tried.error.kind in HOPELESS + BUSY:
        fail(tried.error)
    return tried

def headline(note):
    """Returns the first line of a note, and the next too if the first leads up to it."""
    lines = [line.strip() for line in note.split("\n") if line.strip()] or [""]
    return " ".join(lines[:2]) if lines[0].endswith(":") else lines[0]

def each_hopefully(jobs, fn, ready, limit = None):
    """Like each(), but every job goes through hopefully() instead of attempt().

    A job is a dict, whose "item" is its place on the board. ready is the status of one that ends well.
    """

    def settle(job):
        tried = hopefully(fn, job)
        if tried.ok:
            status(ready, state = "done")
        else:
            status(headline(tried.error.message), state = "failed")
        return tried

    def task(job):
        return lambda: work(job["item"], settle, job)

    return parallel([task(job) for job in jobs], limit = limit)
