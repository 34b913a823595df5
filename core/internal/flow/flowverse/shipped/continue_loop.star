"""Give an agent the task once, then keep telling it to continue.

With a check, the loop ends when that passes. Without one it goes on until its
rounds or its budget run out. It fails when turns keep failing, and when it is
stuck: the same answer and the same files, round after round.
"""

load("_loop.star", "PARAMS", "loop")

def main(ctx):
    return loop(ctx, [ctx.agents.agent], remember = True, then = "continue")

flow(main, endless = True, agents = {"agent": agent()}, params = PARAMS)
