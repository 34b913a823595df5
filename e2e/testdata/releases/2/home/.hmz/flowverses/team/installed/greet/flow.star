"""Asks the model once."""

def main(ctx):
    return ctx.agents.worker.turn("MODEL<<%s>>" % ctx.task).text

flow(main, agents = {"worker": agent()})
