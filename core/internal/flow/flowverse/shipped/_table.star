"""Reads the closing table of plan and fan_out, for tests."""

def results(result):
    return [(row["item"], row["result"]) for row in result.value]
