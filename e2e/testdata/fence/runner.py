#!/usr/bin/env python3
# ruff: noqa: EXE001, PLW1510, S102, SIM115
"""The least runner that restarts. A flow is Python text that may call ask() and tried()."""

import json
import subprocess
import sys

sent = 0


def send(**message):
    print(json.dumps(message), flush=True)


def ask(target, name, *args, **kwargs):
    global sent
    sent += 1
    send(type="request", id=sent, object=target["id"], name=name, args=args, kwargs=kwargs, **{"in": run["id"]})
    result = json.loads(input())
    return result.get("error") or result.get("value")


def tried(script, dir="."):
    """Returns the lines of a shell script that succeed, each of which runs by itself."""
    lines = [line.strip() for line in script.strip().splitlines()]
    return [line for line in lines if subprocess.run(line, shell=True, cwd=dir, capture_output=True).returncode == 0]


if sys.argv[1] == "manifest":
    send(name="probe", language="Probe", version="1.0.0", protocol=1, resume="restart", extension=".probe", entry="main.probe")
elif sys.argv[1] == "describe":
    send(flows=[{"name": "probe", "task": "none", **json.loads(open(sys.argv[2]).readline()[1:])}])
else:
    run = json.loads(input())
    ctx = run["args"][0]["fields"]
    scope = {"ask": ask, "tried": tried, "ctx": ctx, "workspace": ctx["workspace"], "wrong": []}
    exec(open(run["path"]).read(), scope)
    send(type="return", id=run["id"], value=scope["wrong"])
    sys.stdin.read()
