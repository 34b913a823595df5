"""Does a little of everything, and is killed in the turn "cut off"."""

def ask(agent, text):
    return agent.turn("MODEL<<%s>>" % text).text

def main(ctx):
    actor, helper, here = ctx.agents.actor.session(), ctx.agents.helper, ctx.workspace
    answers = [ask(actor, ctx.task)]
    here.exec("echo before >>commands.txt", check = True)
    helper.turn("RUN<<echo as the agent left it >work.txt>>")
    answers += parallel([
        lambda: ask(helper, "left"),
        lambda: ask(helper, "right"),
        lambda: here.exec("echo beside >>commands.txt", check = True),
    ])[:2]
    answers.append(call("greet", "called", agents = {"worker": helper}))
    colour = ctx.human.ask("Which colour?", options = ["red", "blue"])
    notes = here.scratch()
    notes.write("note", "kept")
    saved = here.snapshot()
    here.write("work.txt", "spoiled")

    answers.append(ask(actor, "cut off"))

    here.exec("echo $LAST_WORD >>commands.txt", check = True)
    commands = here.read("commands.txt")
    here.rewind(saved)
    return {
        "answers": answers + [ask(helper, "last")],
        "colour": colour,
        "commands": commands,
        "history": actor.turn("HISTORY<<>>").text.splitlines()[0],
        "note": notes.read("note"),
        "rewound": here.read("work.txt"),
        "rounds": ctx.params.rounds,
    }

flow(main, agents = {"actor": agent(), "helper": agent()}, params = {"rounds": param.int(1)})
