"""Environments and sub-flows."""

import asyncio
import os

from _nested_errors import Mine, raises
from hmz.flows import *


class Here(LocalEnv, BashEnvMixin, FilesEnvMixin, GitEnvMixin, GitWorktreeEnvMixin, TemporaryClonedDirEnvMixin, ScratchDirEnvMixin):
    pass


class Envs(EnvCollection):
    workspace: Here
    bare: LocalEnv


class Agents(AgentCollection):
    worker: Agent


class Mode(FlowParams):
    mode: str


later = load(":inner")
strays = []
waiting = asyncio.Event()


@flow(agents=Agents, envs=Envs, params=Mode, hidden=True)
async def inner(task, *, agents, envs, params, ctx):
    session = await agents["worker"].spawn()
    if params.mode == "raise":
        raise Mine(task)
    if params.mode == "stray":
        strays.append(asyncio.create_task(asyncio.Event().wait()))
        return agents["worker"]
    if params.mode == "wait":
        try:
            waiting.set()
            await asyncio.Event().wait()
        finally:
            await envs["workspace"].write("tidied", b"")
    while params.mode == "spend":
        await agents["worker"].run(task, session=session)
    return params, envs["workspace"].workdir, await agents["worker"].run("RUN<<ls>>", session=session)


async def environments(here, bare):
    with raises(CapabilityNotGranted):
        await bare.exec(["true"])
    with raises(ValueError):
        await here.derive_subdir(subdir="a/../..")
    assert await here.exec("echo out; echo err >&2; [[ a ]] && exit 3") == (3, "out\n", "err\n")
    with raises(EnvCommandTimeout) as caught:
        await here.exec("sleep 600", timeout=0.05)
    assert caught[0].stdout == ""
    with raises(FileNotFoundError):
        await here.read("absent")
    with raises(EnvPermissionDenied):
        await here.write(".git/hooks/pre-commit", b"")

    await here.write("deep/é.bin", bytes(range(256)))
    ref = await here.snapshot("first")
    await here.write("deep/é.bin", b"")
    await here.rewind(ref)
    assert await here.snapshots() == [ref]
    assert await (await here.derive_subdir(subdir="deep")).read(here.workdir / "deep/é.bin") == bytes(range(256))
    with raises(WorktreeError):
        await here.derive_worktree(ref="absent")
    scratch = await here.derive_scratch("notes")
    assert await scratch.exec(["ls"]) == (0, "", "")
    await here.destroy_scratch("notes")


@flow(agents=Agents, envs=Envs, params=FlowParams)
async def nested(task, *, agents, envs, params, ctx):
    here, worker = envs["workspace"], agents["worker"]
    await environments(here, envs["bare"])

    clone = await here.derive_temp_clone("copy")
    await clone.write("cloned", b"")
    mode = Mode(mode="return")
    got, workdir, said = await later("", agents=agents, envs={"workspace": clone}, params=mode)
    assert got is mode and workdir == clone.workdir and "cloned" not in said, (workdir, said)
    await here.destroy_temp_clone("copy")

    with raises(Mine):
        await inner("", agents=agents, envs={}, params={"mode": "raise"})
    with raises(MissingRole):
        await inner("", agents={}, envs={}, params=mode)
    with raises(CapabilityMissing):
        await inner("", agents=agents, envs={"workspace": envs["bare"]}, params=mode)
    with raises(PermissionTooNarrow):
        await inner("", agents={"worker": worker.derive(permission=Permission(local=PermissionKind.READ))}, envs={}, params=mode)
    with raises(ParamsError):
        await inner("", agents=agents, envs={}, params={})
    with raises(OutputTokensExceeded) as caught:
        await inner("go", agents=agents, envs={}, params=Mode(mode="spend"), budget=Budget(output_tokens=150))
    assert not caught[0].own and ctx.usage.output_tokens == 300, ctx.usage
    call = asyncio.create_task(inner("", agents=agents, envs={}, params=Mode(mode="wait")))
    await waiting.wait()
    call.cancel()
    with raises(asyncio.CancelledError):
        await call
    assert os.path.exists("tidied")
    with raises(DurationExceeded):
        await inner("", agents=agents, envs={}, params=Mode(mode="wait"), budget=Budget(duration=0.05))
    outlived = await inner("", agents=agents, envs={}, params=Mode(mode="stray"))
    assert strays[0].cancelled()
    with raises(FlowCancelled):
        await outlived.spawn()

    with raises(FlowNotFound):
        load("absent")
    with raises(FlowLoadConflict):
        load("clash")
    assert await load("neighbour")("a", agents={}, envs={}, params={}) == {"a"}
    assert await load("~/hidden.py")("a", agents={}, envs={}, params={}) == ["a"]
    loop = await asyncio.to_thread(load, "ralph_loop")
    role = next(iter(loop.expected_agents.__annotations__))
    await loop("go", agents={role: worker}, envs=envs, params=loop.expected_params(), budget=Budget(output_tokens=1))
    return ctx.usage.output_tokens
