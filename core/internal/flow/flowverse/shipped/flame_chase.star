"""Two agents take turns at the same task, each in a new session.

Each finds the files as the other left them. A round is one turn, and a failed
turn passes to the other agent.

With a check, the loop ends when that passes. Without one it goes on until its
rounds or its budget run out. It fails when turns keep failing, and when it is
stuck: the same answer and the same files, round after round.
"""

load("_loop.star", "PARAMS", "loop")

def main(ctx):
    return loop(ctx, [ctx.agents.first_chaser, ctx.agents.second_chaser])

flow(main, endless = True, agents = {"first_chaser": agent(), "second_chaser": agent()}, params = PARAMS)
