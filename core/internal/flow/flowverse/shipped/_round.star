"""Shows the rounds of a loop on the board."""

def end_round(words, state = "done"):
    """Ends the phase of a round. If the loop runs inside an item, that item is not settled by it."""
    status(words, state = state)
    phase(None)
    status(words)
