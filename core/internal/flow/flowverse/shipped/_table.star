"""Reads the closing table and the board of a run, for tests."""

def results(result):
    return [(row["item"], row["result"]) for row in result.value]

def states(result):
    return {name: (item.state, item.status.partition(" ")[0]) for name, item in result.board.items()}
