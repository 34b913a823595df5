"""Give an agent the same task again and again, in one session.

With a check, the loop ends when that passes. Without one it goes on until its
rounds or its budget run out. It fails when turns keep failing, and when it is
stuck: the same answer and the same files, round after round.
"""

load("_loop.star", "PARAMS", "loop")

def main(ctx):
    return loop(ctx, [ctx.agents.agent], remember = True)

flow(main, endless = True, agents = {"agent": agent()}, params = PARAMS)
