"""Hand the task to the CLI's own goal feature, which works until it judges the goal met.

All of it is one turn. A budget cuts that turn off, and a resume takes it up again.
"""

def main(ctx):
    return ctx.agents.worker.turn("/goal " + ctx.task.strip().removeprefix("/goal ")).text

flow(main, agents = {"worker": agent(needs = ["goal"])})
