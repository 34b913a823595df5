"""Keeps a count and a conversation, and hangs in its second round until the file `go` exists."""

import os

from hmz.flows import *


class Here(LocalEnv, FilesEnvMixin):
    pass


class Envs(EnvCollection):
    here: Here


class Agents(AgentCollection):
    worker: Agent


@flow(agents=Agents, envs=Envs, params=FlowParams, resumable=True, hidden=True)
async def part(task, *, agents, envs, params, ctx):
    ctx.state["starts"] = ctx.state["starts"] + 1 if ctx.resumed else 1
    return ctx.state["starts"]


@flow(agents=Agents, envs=Envs, params=FlowParams, resumable=True)
async def resumable(task, *, agents, envs, params, ctx):
    worker = agents["worker"]
    starts = await part("", agents=agents, envs=envs, params=params)
    if not ctx.resumed:
        session = await worker.spawn()
        await worker.run("SAY<<first>>", session=session)
        ctx.state["kept"] = {"z": 1.0, "a": [session]}
        try:
            ctx.state["kept"] = {1, 2}
        except StateNotSerializable:
            pass
    kept = ctx.state["kept"]
    session = kept["a"][0]
    if not os.path.exists("go"):
        try:
            await worker.run("RUN<<touch midway; sleep 600>>", session=session)
        finally:
            await envs["here"].write("tidied", b"yes")
            ctx.state["tidied"] = True
            print("tidied up")
    return f"{starts} {list(kept)} {kept['z']} {'tidied' in ctx.state} {await worker.run('HISTORY<<>>', session=session)}"
