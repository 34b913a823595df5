"""An agent works on the task until a command passes.

Check it:  hmz flow check NAME
Test it:   hmz flow test NAME
Run it:    hmz exec -f NAME -a CLI -p check="make test" "the task"
"""

# A flow is Starlark, which reads like Python. `hmz flow api` prints all that it can call.

def main(ctx):  # type: (Context) -> object
    # A session is one conversation: the agent remembers its earlier turns.
    worker = ctx.agents.worker.session()
    prompt = ctx.task

    for number in range(1, ctx.params.rounds + 1):
        print("round %d" % number)

        # A failed turn ends the flow. To go on instead: attempt(worker.turn, prompt).
        answer = worker.turn(prompt)
        if not ctx.params.check:
            return answer.text

        check = ctx.workspace.exec(ctx.params.check)
        if check.status == 0:
            return answer.text  # the run's result
        prompt = "`%s` failed. Fix the cause.\n\n%s" % (ctx.params.check, check.excerpt)

    fail("the check still fails after %d rounds" % ctx.params.rounds)

flow(
    main,
    # The user fills each role with -a, and sets params with -p.
    agents = {"worker": agent()},
    params = {
        "rounds": param.int(5, min = 1, help = "how many tries the agent gets"),
        "check": param.string("", help = "a command that passes once the task is done"),
    },
)
