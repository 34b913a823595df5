"""What a reviewer is asked, given the task and the agent's account, and how it answers."""

REVIEW = """You are reviewing another agent's work in this repository. Change nothing.

The task:
%s

What the agent says it did:
%s

Believe the repository, not that account: read the changes and the code around them.
Look for work that only seems done, such as stubs, hard-coded results, tests that
were weakened or skipped, and parts of the task that were left out.

Set done to true only if the whole task is finished, and sum it up in notes.
Otherwise write in notes what is left to do. The agent gets them word for word."""

VERDICT = {
    "type": "object",
    "required": ["done", "notes"],
    "additionalProperties": False,
    "properties": {"done": {"type": "boolean"}, "notes": {"type": "string"}},
}
