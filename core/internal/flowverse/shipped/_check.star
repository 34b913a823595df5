"""The check of a flow that has the params check, artifacts and tests."""

CHECK_PARAMS = {
    "artifacts": param.list([], help = "run the check apart, with only these paths of the work"),
    "tests": param.private("", help = "a folder, hidden from agents, to lay over the artifacts"),
}

def run_check(params, env, check = False):
    """Runs the check in env, or apart from it if artifacts or tests are given."""
    if params.artifacts or params.tests:
        return env.verify(params.check, artifacts = params.artifacts or ["."], files = [params.tests], check = check)
    return env.exec(params.check, check = check)

def require_check(params):
    if (params.artifacts or params.tests) and not params.check:
        fail("artifacts and tests are for the check; add -p check=COMMAND")
