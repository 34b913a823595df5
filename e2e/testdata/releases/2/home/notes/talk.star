"""Has a long conversation with a secret in it, and halts after each of its first two turns."""

def main(ctx):
    session = ctx.agents.talker.session()
    heard = 0
    for _ in range(2):
        prompt = "%s RUN<<echo more | tee -a note.txt>> BIG<<20000>> %s" % (ctx.task, "y" * 70000)
        heard += len(work("talk", session.turn, prompt).text)
        halt("more to come")
    history = session.turn("HISTORY<<>>").text
    ctx.workspace.write("heard.txt", "%s %d %d\n" % (ctx.task, heard, history.count(ctx.task)))

flow(main, agents = {"talker": agent()})
