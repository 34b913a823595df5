"""Talk with one agent, in one conversation.

The task, if there is one, is the first message. An empty reply ends the talk, so
with nobody at the terminal this is a single turn.
"""

def main(ctx):
    prompt = ctx.task or ctx.human.ask("Your message").strip()
    if not prompt:
        fail("there is nothing to say; give a task, or run chat at a terminal")

    # If the first turn fails, the set-up is wrong and the run ends.
    assistant = ctx.agents.assistant.session()
    answer = assistant.turn(prompt).text

    while True:
        prompt = ctx.human.ask("Your reply (empty to end)").strip()
        if not prompt:
            return answer
        turn = attempt(assistant.turn, prompt)
        if turn.ok:
            answer = turn.value.text
        else:
            print("That turn failed:", turn.error.message)

flow(main, agents = {"assistant": agent()}, task = "optional")
