"""Asks a worker for a commit message, and finds it in the answer."""

OPENING, CLOSING = "<commit-message>", "</commit-message>"

# This request has no closing tag, so that an answer which quotes it is not taken for a commit message.
ASK = "End your answer with a commit message for all of this work, inside a pair of %s tags." % OPENING

def is_wanted(ctx):
    return "{message}" in ctx.params.message

def request(ctx, branch):
    """Returns what to add to the worker's prompt."""
    if not is_wanted(ctx):
        return ""
    return "\n\n%s Write it in the style of this project, whose latest subjects are:\n%s" % (ASK, "\n".join(["  " + line for line in branch.subjects]))

def find_message(answer):
    """Returns the last message in an answer, or ""."""
    before, closing, _ = answer.rpartition(CLOSING)
    _, opening, message = before.rpartition(OPENING)
    if not opening or not closing:
        return ""
    lines = message.strip().split("\n")
    if len(lines) > 2 and lines[0].startswith("```") and lines[-1] == "```":
        lines = lines[1:-1]
    return "\n".join(lines).strip()

def fill(template, **values):
    """Replaces each {name} of the template, but none that a value brings along."""
    return re.sub(r"\{(\w+)\}", lambda m: values.get(m[1], m[0]), template)
