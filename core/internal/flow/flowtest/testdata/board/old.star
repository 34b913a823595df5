"""A flow from before the board, whose own names are now built-ins too."""

status = "ok"
phase = [1]
phase += [2]

def main(ctx):
    winner = work(status)
    return [winner, phase, queued]

def work(text):
    return text.upper()

queued = 3

flow(main)
