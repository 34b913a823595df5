"""The API of a Starlark flow. hmz writes this file for editors; `hmz flow stubs` writes it again.

Starlark reads like Python, and every name below is there without an import.

    In Python                 In a flow
    f"{n} in {t:.1f} s"       "{} in {:.1f} s".format(n, t), or "%d in %.1f s" % (n, t)
    import helpers            load("_helpers.star", "name")
    try / except              result = attempt(fn, arg); then result.ok, result.value, result.error
    raise, assert             fail("why")
    class                     a dict, and functions
    x is None                 x == None
    isinstance(x, str)        type(x) == "string"
    sum(f(x) for x in xs)     sum([f(x) for x in xs])
    x ** y                    math.pow(x, y)
    for char in text          for char in text.codepoints()
    with open(name)           ctx.workspace.read(name), and .write(name, text)
    del d[key]                d.pop(key)
    async, await              each(items, fn), parallel(fns), race(fns)

The top level of a file can only compute and declare, and its values are frozen afterwards. Strings index by byte,
and have ljust, rjust, center and zfill. A duration is a number of seconds, or a string such as "1h30m".
An argument after a * must be given by name.

% and .format take Python's flags, widths and precisions, up to 1,000,000. A field with none is as Starlark has it, so
"%g" % 2.0 is "2.0". A field cannot look into its value, as {a.b} would. A format with widths, re.sub and yaml.encode
make at most 256 MiB. A function with a variable called path cannot reach the module path.
"""

import builtins
from typing import Any, Callable, Iterable, Literal, NoReturn, Sequence

_Duration = float | str
_Level = Literal["none", "read", "all"]
_UserLevel = Literal["none", "tools", "read", "all"]
_Online = Literal["none", "all"]
_Dict = dict[str, Any]
_Strings = Sequence[str]

def flow(run: Callable[[Context], Any], *, name: str = ..., description: str = ..., agents: _Dict = ..., envs: _Dict = ...,
         params: _Dict = ..., workspace: Any = ..., trusted: dict[str, list[str]] = ..., forge: bool = False,
         task: Literal["required", "optional", "none"] = ..., endless: bool = False, hidden: bool = False) -> None:
    """Declares a flow whose function is run(ctx). What that returns is the run's value.

    agents maps roles to agent(), envs to env(), and params to param.int() and its kin. workspace = env(...) is the
    grant of the flow's own commands. trusted names commands that run outside the fence, and forge opens ctx.forge;
    the user must --allow both. An endless flow normally ends on its budget. A hidden one is not listed.

    name defaults to the module's, and description to the first paragraph of the file's docstring. task defaults to
    "required" if the file, or one that it loads, uses .task, and else to "none". An endless flow needs a budget. No param
    may be named budget.
    """

def agent(*, local: _Level = "all", user: _UserLevel = "tools", system: _Level = "read", online: _Online = "all",
          hosts: _Strings = ..., read: _Strings = ..., write: _Strings = ..., skills: _Strings = ..., needs: _Strings = ...,
          cli: str = ..., optional: bool = False, sidecars: Sequence[Any] = ...) -> Any:
    """Declares a role, which the user fills with -a.

    local, user, system and online say what it may reach of its folder, the home, the machine and the network.
    hosts, read and write are exceptions. needs lists what its CLI must be able to do, such as "fork" or "steer".

    The other capabilities are resume, interrupt, schema, ask, usage, cost, quota, continue, goal, mcp, and the moments of
    hooks. cli names the only CLI that may fill the role. An optional role may stay unfilled.
    """

def env(*, local: _Level = "all", user: _UserLevel = "tools", system: _Level = "read", online: _Online = "all",
        hosts: _Strings = ..., read: _Strings = ..., write: _Strings = ..., cpus: int = ..., memory: int | str = ...,
        gpus: int = ..., image: str = ..., pool: bool = False, optional: bool = False) -> Any:
    """Declares a folder, here or on another machine, which the user names with -e.

    The grant is as for agent(). cpus, memory and gpus are the least that the machine must have, after affinity, control
    groups and CUDA_VISIBLE_DEVICES. Here and over ssh, nothing is reserved or capped. memory is bytes, or a string such as
    "16G", in powers of 1024; a machine that is sold as 16G reports a little less.

    image is for a container. A pool has no folder, and only opens instances. An optional environment may stay unfilled. A
    flow's workspace takes none of these three.
    """

def sidecar(env: str, programs: _Strings, *, vars: _Strings = ..., timeout: _Duration = ...) -> Any:
    """Declares programs that an agent's commands run in another environment."""

class _Param:
    """Declares a param, which the user sets with -p. Without a default it is required; with None it may stay unset.

    With fixed, a resume may not change the param once the work depends on it.
    """
    def int(self, default: builtins.int | None = ..., *, min: builtins.int = ..., max: builtins.int = ..., help: str = "", fixed: builtins.bool = False) -> Any: ...
    def float(self, default: builtins.float | None = ..., *, min: builtins.float = ..., max: builtins.float = ..., help: str = "", fixed: builtins.bool = False) -> Any: ...
    def bool(self, default: builtins.bool | None = ..., *, help: str = "", fixed: builtins.bool = False) -> Any:
        """Takes true, yes, on, 1, or their opposites."""
    def string(self, default: str | None = ..., *, help: str = "", fixed: builtins.bool = False) -> Any: ...
    def choice(self, default: str | None = ..., choices: _Strings = ..., *, help: str = "", fixed: builtins.bool = False) -> Any:
        """Takes one of the choices, in any letter case."""
    def list(self, default: _Strings | None = ..., *, help: str = "", fixed: builtins.bool = False) -> Any:
        """Takes a,b or a JSON list of strings."""
    def duration(self, default: _Duration | None = ..., *, min: _Duration = ..., max: _Duration = ..., help: str = "", fixed: builtins.bool = False) -> Any:
        """The flow gets seconds, as a float."""
    def json(self, default: Any = ..., *, help: str = "", fixed: builtins.bool = False) -> Any:
        """The user's text is read as JSON, or else taken as a string."""
    def private(self, default: str | None = ..., *, help: str = "", fixed: builtins.bool = False) -> Any:
        """A folder that agents cannot read, for verify(files = [...])."""

param: _Param

class Context:
    """The ctx that a flow's function gets. For completion, put `# type: (Context) -> object` after its def."""
    task: str
    """The user's text."""
    run: str
    """The run's name, which a resume keeps."""
    params: Any
    """ctx.params.NAME is a param's value."""
    agents: _Agents
    """ctx.agents.ROLE is an Agent, or None for an optional role that is not filled."""
    envs: _Envs
    """ctx.envs.ROLE is an Environment, or None likewise."""
    workspace: Environment
    """The folder that the run started in."""
    human: Human
    forge: Forge
    budget: Budget
    def usage(self, *, live: bool = False) -> Spent:
        """Returns what this flow has spent so far. live also counts the running turns, and adds turn_seconds."""
    def trusted(self, name: str, *, timeout: _Duration | None = None, check: bool = False) -> Output:
        """Runs a command that flow(trusted = ...) declares, outside the fence.

        It runs in the workspace with the user's rights. A flow that calls this one must declare the same name and
        arguments.
        """

class _Agents:
    def __getattr__(self, role: str) -> Agent: ...

class _Envs:
    def __getattr__(self, role: str) -> Environment: ...

class Budget:
    """The limits of the run, or of the call. Each is None if it is not set.

    duration is in seconds, and quota and reserve are from 0 to 1.
    """
    duration: float | None
    cost: float | None
    output_tokens: int | None
    quota: float | None
    reserve: float | None
    graceful: bool

class Usage:
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    cost: float | None
    """US dollars, or None if that is not known."""

class Spent(Usage):
    seconds: float

class Agent:
    """A role, as the user has filled it.

    An empty model or effort is the CLI's default.
    """
    role: str
    cli: str
    model: str
    effort: str
    def session(self, *, env: Environment | None = None, model: str | None = None, effort: str | None = None) -> Session:
        """Returns a new conversation, by default in the workspace.

        Its CLI starts at the first turn. model and effort replace the user's choice if they can be had; otherwise the run
        says so once. The model must be one that `hmz account models` lists for the role's account, with the same provider/
        prefix, and under a cost budget it needs a price. The effort must be one that the CLI has. Both also hold for a
        fallback to another account of the same CLI, unless the user gave that fallback a model or an effort.
        """
    def turn(self, prompt: str, *, schema: _Dict | None = None, budget: _Dict | None = None, env: Environment | None = None,
             model: str | None = None, effort: str | None = None) -> Answer:
        """Takes one turn in a session of its own."""
    def derive(self, *, local: _Level = ..., user: _UserLevel = ..., system: _Level = ..., online: _Online = ...,
               hosts: _Strings = ..., read: _Strings = ..., write: _Strings = ..., skills: _Strings = ...) -> Agent:
        """Returns the same agent under a grant that is no wider.

        What is left out stays, exceptions too; write = [] drops those. skills keeps only some of the role's skills.
        """
    def quota(self) -> list[Quota]:
        """Returns what is left of the role's subscriptions.

        The list is empty before any turn has reported, and in a flow's tests.
        """
    def on(self, moment: Literal["session_start", "user_prompt_submit", "pre_tool_use", "permission_request", "ask_user",
                                 "subagent_start", "subagent_stop", "notification", "stop", "session_end"],
           fn: Callable[[Any], _Dict | None] | None) -> None:
        """Sets a hook. fn(event) may return a dict, such as {"block": True, "reason": "why"}.

        An agent has one hook for each moment, and None removes it. The hook covers all its sessions and the agents derived
        from it, but not those of a called flow. The event has moment, session, and the fields of its moment. Its tool and
        input are the CLI's own. Its command is the shell command on any CLI, and "" for other tools.

        A hook that the role's CLI or a fallback cannot obey is refused. That happens before the run if the hook is set
        before the flow's first effect, or is named in agent(needs = ...), and otherwise here, as "unsupported".

        The CLI and the watchdog wait for a hook. The time of a tool, or of a hook that needs a capability, counts against
        the turn's own budget, and changing one between turns restarts the CLI in the same conversation. A session's hooks
        and tools run one at a time. If a hook fails, or hmz is stopped or killed while it decides, the tool is not used.

        A resume runs hooks and tools again in the recorded order, so what they have counted is as it was. A turn that was
        cut off is taken again, and its new calls count too.
        """
    def tool(self, fn: Callable[..., Any], *, name: str = ..., description: str = ..., schema: _Dict = ...) -> None:
        """Lets the agent call a function of the flow, over MCP.

        The CLI needs the capability mcp. name defaults to the function's, and has up to 48 letters, digits, _ and -.
        description defaults to its docstring. Without a schema, each parameter has the type of its default, and one with no
        default is a required string.

        The agent gets a string as it is, and any other value as JSON. It is told of arguments that do not fit, and of any
        error that attempt() would catch, and the turn goes on.
        """

class Session:
    """One conversation with an agent."""
    def turn(self, prompt: str, *, schema: _Dict | None = None, budget: _Dict | None = None, env: Environment | None = None) -> Answer:
        """Takes one turn. schema is a JSON Schema for the answer, and budget has the keys of -b, as in {"duration": "10m"}.

        The schema is a dict in draft 2020-12 or 7, with no $ref to another document. The value is the first of these that
        fits: the whole answer, each fenced block, the span from the first { to the last }. The budget cuts the turn off,
        unless its graceful is True.

        env moves the conversation to another environment, for later turns too. That closes the CLI with its background
        jobs, and goes on in a fork. A CLI that cannot fork gets a transcript instead.
        """
    def usage(self) -> Spent:
        """Returns what the session has spent so far, also in the middle of a turn."""
    def fork(self, *, env: Environment | None = None) -> Session:
        """Returns a new session that knows all that this one does.

        Give it its first turn before this one takes another. Declare needs = ["fork"].
        """
    def steer(self, text: str, *, interrupt: bool = False) -> None:
        """Speaks into the running turn, from another branch. With interrupt, the agent first stops what it is doing.

        It fails if no turn is running. Declare needs = ["steer"], unless you always interrupt.
        """
    def close(self) -> None:
        """Ends the session's CLI and its background jobs now, rather than with the run."""

class Answer:
    text: str
    value: Any
    """The answer as JSON, if the turn had a schema."""
    usage: Usage

class Quota:
    """What is left of one subscription, from 0 to 1.

    headroom is that of the fullest window that counts this model, and windows has each by name, such as "5h" or "week". age
    is the seconds since the report.
    """
    account: str
    model: str
    headroom: float
    windows: dict[str, float]
    age: float

class Environment:
    """A folder, such as ctx.workspace, ctx.envs.ROLE or a copy of one. Paths stay inside it, and obey the fence.

    read, write, exists and glob do not follow absolute symlinks. A derived environment has the same machine and grant.

    The methods from snapshot to apply need a git repository, which may have no commit. They act on its whole worktree, with
    untracked files and edits under --assume-unchanged or --skip-worktree. They leave alone what git ignores, a top-level
    .hmz/, and the insides of submodules and nested repositories. They run the repository's filters and merge drivers, so
    line endings follow .gitattributes. They cannot change what the fence keeps read-only, such as a CLI's settings. A git
    folder that was made with --separate-git-dir needs a write grant.
    """
    workdir: str
    def exec(self, command: str | _Strings, *, timeout: _Duration | None = None, vars: dict[str, str] | None = None, check: bool = False,
             housekeeping: bool = False) -> Output:
        """Runs a shell script (a string) or a program (a list). A status other than 0 is an error only with check.

        Pass an agent's or a user's text in a list or in vars, never inside a script.

        Processes that it leaves behind are ended. It does not get the credential variables of the run's CLIs, unless the
        user passes them with --verifier-env. After a "command" or "timeout" error, an attempt's value is a dict of the
        output so far.
        """
    def verify(self, command: str | _Strings, *, timeout: _Duration | None = None, vars: dict[str, str] | None = None, check: bool = False,
               artifacts: _Strings = ..., files: _Strings | dict[str, str] = ..., housekeeping: bool = False) -> Output:
        """Is exec in a fresh folder that has only the artifacts from here, and files that agents cannot read.

        artifacts are paths or patterns, and "." is all but .git and .hmz. One that matches nothing is noted. A path or a
        link that leads out is refused, but such a link that git ignores, as in a virtualenv, is left out.

        files may list paths in the flow's own folder, which keep their place, or the value of a param.private(), whose
        contents go at the top. Those folders are read once, as the run starts, and may hold 256 MiB each. files may also be
        {path: content}, and each is then executable. Files replace artifacts of the same path, and folders are merged.

        The command has this environment's grant, the verifier's variables and caches of its own. It sees none of the run's
        working folders, and PATH loses its entries there.
        """
    def read(self, path: str) -> str:
        """Returns a whole file."""
    def write(self, path: str, content: str) -> None:
        """Replaces a file in one step, and makes its folders.

        The file keeps its permissions, and is on the disk when the call returns. It fails as "denied" on what a command
        could not write, such as .git/hooks.
        """
    def exists(self, path: str) -> bool:
        """Reports whether there is a file or a folder at the path.

        It fails as "denied" wherever read would.
        """
    def glob(self, pattern: str) -> list[str]:
        """Returns the sorted paths that match a pattern such as "src/**/*.{js,ts}". Wildcards skip names that start with a dot.

        * and ? match within a name, **/ is any number of folders, and [a-z] and [!a-z] are one character. A backslash takes
        the next character as it is, and a final / asks for folders only. Wildcards do not follow links to folders. What the
        fence hides is left out, but what git ignores is not.

        A pattern has at most 1,024 bytes, with six of { and **. The result has at most 100,000 paths.
        """
    def fingerprint(self) -> str:
        """Returns a string that changes when the files do, less those that git ignores.

        It skips the files that hmz's own output is redirected to. It cannot see through a pipe, so the log of `| tee log`
        needs a .gitignore entry. Like git, it reads a file again only if its size or times have changed.
        """
    def subdir(self, path: str) -> Environment:
        """Returns a folder inside, which is made if it is missing."""
    def clone(self, id: str | None = None) -> Environment:
        """Returns a copy with everything in it, uncommitted work too.

        Without an id, the copy is new, and belongs to this run and its resumes. With one, any run in the same folder takes
        it as it is; while another run holds it, the call fails as "contended".

        A clone has a .git of its own, but a linked worktree inside it still points outside. A clone or a worktree of a
        subfolder holds the whole repository, and its workdir is that subfolder.
        """
    def scratch(self, id: str | None = None) -> Environment:
        """Returns an empty folder.

        id is as for clone().
        """
    def worktree(self, ref: str = "HEAD", *, dir: str | None = None, copy: _Strings = [".env"], ignored: bool = True,
                 refs: Literal["all", "read"] = "all") -> Environment:
        """Returns a detached git worktree of a commit, so without uncommitted work.

        It has the files that git ignores, unless ignored is False. copy lists relative paths to take along in any case; one
        that is missing, or that the commit has, is skipped. dir is absolute or relative to this environment, and must not
        exist yet.

        It shares the user's branches, tags and stash. With refs = "read", an agent can stage and commit on no branch, but
        can change none of those, and cannot read the stash. The flow's commands still can. A worktree of a clone loses its
        repository when the clone goes.
        """
    def instance(self, source: Environment | None = None) -> Environment:
        """Returns a clone of source, by default the workspace, on a machine of its own."""
    def remove(self, discard: bool = False) -> None:
        """Deletes a clone, a scratch folder, an instance or a worktree.

        Unless discard is set, it first saves what only that folder has. Using the environment afterwards fails as
        "not_found".
        """
    def snapshot(self, name: str | None = None) -> str:
        """Keeps HEAD, the index and the files under a git ref, and returns that ref.

        The ref is refs/hmz/snapshots/NAME, which all worktrees of the repository share, and which no run deletes. The
        default name is a UTC stamp and four hex digits. A name that is used again is replaced. In the middle of a conflict,
        the files stand for the index.
        """
    def snapshots(self) -> list[str]:
        """Returns those refs, oldest first."""
    def rewind(self, ref: str) -> None:
        """Restores a snapshot, or checks out any other commit.

        It deletes other files, except those that are ignored before or after, and abandons a merge or a rebase. All that it
        replaces is set aside first.

        If this worktree took the snapshot on a branch, HEAD ends on that branch, which goes back to the snapshot's commit.
        No other branch moves. rewind("HEAD") leaves HEAD where it is. Any other commit, or a snapshot whose branch another
        worktree has, leaves HEAD detached.
        """
    def diff(self, since: str | None = None) -> str:
        """Returns a patch: since the ref, else since the copy was made, else since HEAD.

        It names binary files without their content, and is cut like a command's output.
        """
    def changes(self, since: str | None = None) -> dict[str, str]:
        """Maps each changed path to "added", "modified" or "deleted"."""
    def apply(self, source: Environment, *, conflicts: Literal["refuse", "mark"] = "refuse") -> Applied:
        """Merges into these files what has changed in source, committed or not.

        It is a three-way merge that follows renames, so a source can be applied again as its work goes on. HEAD and the
        index stay as they are. A replaced file keeps its permissions, and its owner and extended attributes as far as hmz
        may set them. A new file that is private in the source is private here too.

        A conflict fails as "conflict" and changes nothing. With conflicts = "mark", the files get markers that name target
        and source. Where git has none, as for a binary file, one side's file stays, and the path is listed all the same. A
        change inside a submodule, and a new file that would replace an ignored one, are refused.
        """
    def baseline(self, to: str | None = None) -> str:
        """Counts a copy's changes from its files as they are now. Returns a value that `to` goes back to."""
    def restore(self, paths: _Strings) -> None:
        """Takes those paths of a copy back to its baseline."""
    def patch(self, path: str, edits: list[tuple[int, str, str]]) -> bool:
        """Makes (offset, old, new) edits to a file at once. If one does not fit, it changes nothing and returns False."""
    def pick(self, commit: str, onto: str = "") -> list[str]:
        """Writes a commit's changes into a new worktree, or moves its own onto another commit. Returns the paths that conflict.

        Those paths get markers. Without onto, it overwrites any other change in the worktree. With onto, it fails as
        "conflict" if the worktree has other changes, or would not get the files of a new one; pick into a new worktree
        then.
        """
    def ignored(self, original: Environment) -> Ignored:
        """Compares the files that git ignores in a copy with those in its original.

        Caches count as neither new nor modified.
        """
    def borrow(self, source: Environment, paths: _Strings) -> None:
        """Replaces those paths of a copy with another copy's.

        It removes any that the other lacks. Links and scripts that name the other copy then name this one. It needs tar.
        """
    def commit_all(self, message: str) -> bool:
        """Commits all that is uncommitted in a clone, and reports whether there was anything.

        It runs no hook, and empties the stash. The baseline stays.
        """
    def head(self) -> str | None:
        """Returns the name of the branch that is checked out."""
    def branch(self) -> Branch:
        """Returns the branch that the flow's commits land on.

        Other runs are kept from that checkout until this run ends.
        """

class Output:
    """How a command ended."""
    status: int
    stdout: str
    stderr: str
    excerpt: str
    """The part of the output that belongs in a prompt."""
    fence: str
    """What the fence withheld from a command that failed."""
    seconds: float
    """How long it took.

    It is no part of the output's str() or JSON. It is None for a command that is replayed from the journal of an older hmz.
    """

class Applied:
    files: list[str]
    conflicts: list[str]

class Ignored:
    new: list[str]
    modified: list[str]
    dependencies: list[str]

class Branch:
    """The branch that commits land on.

    start is its commit when the run began, subjects are those of its latest commits, and epic is what commits name. hooked
    says whether it has a pre-commit hook, and hooks is their folder.
    """
    name: str
    start: str
    epic: str
    subjects: list[str]
    dirty: bool
    hooked: bool
    hooks: str
    def tip(self, name: str | None = None) -> Tip:
        """Returns where this branch, or the named one, is now."""
    def commit(self, worktree: Environment, base: str, message: str, *, hooks: bool = True, timeout: _Duration | None = None) -> Committed:
        """Commits a worktree's changes on top of base, on no branch.

        The result has the commit, or a refusal with the hook that gave it, or neither if nothing has changed. The
        worktree's HEAD is base afterwards.
        """
    def land(self, commit: str, *, spare: _Strings = ...) -> str | None:
        """Moves the branch on to the commit. Returns None if the branch is not at the commit's parent.

        Otherwise it returns the commit that landed, which signing changes. In the files that spare lists, a conflict leaves
        the user's version in place.
        """
    def keep(self, name: str, commit: str) -> None:
        """Makes a new branch at the commit."""
    def drop(self, name: str, commit: str) -> None:
        """Deletes that branch, if it is still at the commit."""

class Tip:
    commit: str
    checked_out: bool

class Committed:
    commit: str | None
    refusal: str
    hook: str | None

class Human:
    """The person at the terminal."""
    def ask(self, text: str, *, options: _Strings | None = None, schema: _Dict | None = None, timeout: _Duration | None = None) -> Any:
        """Returns what was typed, one of the options, or a dict for a schema.

        If nobody is there, it returns "" even with options, so write `ask("Which?", options = ["a", "b"]) or "b"`.
        With a schema it then returns the defaults.

        An option is picked by its text or number. A schema gives one question for each property, and an empty reply takes
        the default. A reply that does not fit is asked for again. timeout applies to each question, and running out is a
        "timeout" error.

        It fails as "away" if the defaults do not satisfy the schema, and after 100 unanswered questions in a row.
        """
    def confirm(self, text: str, *, timeout: _Duration | None = None) -> bool:
        """Asks yes or no. If nobody is there, it returns False."""
    def away(self) -> bool:
        """Reports whether nobody is there to answer."""

class Forge:
    """The repository's issues and pull requests. It needs flow(forge = True). strangers also gives what outsiders wrote."""
    def repository(self) -> Repository: ...
    def issues(self, label: str | None = None, *, strangers: bool = False) -> list[Issue]:
        """Returns the open issues, oldest first, without their comments."""
    def issue(self, number: int, *, strangers: bool = False) -> Issue:
        """Returns an issue, open or closed, with its comments."""
    def comment(self, number: int, text: str, *, key: str | None = None) -> Comment:
        """Posts a comment on an issue or a pull request.

        An issue gets at most one comment for each key, across all runs.
        """
    def fetch(self, branch: str | None = None) -> str | None:
        """Returns the commit of a branch of the server, which worktree() then takes.

        The default is the repository's default branch. If there is no such branch, it returns None.
        """
    def publish(self, commit: str, branch: str, *, title: str = ..., body: str = ..., base: str = ..., draft: bool = False) -> Pull:
        """Pushes the commit to a branch, and opens or updates its pull request."""
    def find_pull(self, branch: str) -> Pull | None:
        """Returns the open pull request from that branch, else the newest closed one, else None.

        It has no checks or reviews.
        """
    def pull(self, number: int, *, strangers: bool = False) -> Pull:
        """Returns a pull request with its checks and reviews."""
    def log(self, check: Check) -> str:
        """Returns the end of a check's log."""

class Repository:
    name: str
    url: str
    default_branch: str
    user: str

class Person:
    """Someone on the forge, who is trusted if they may write to the repository."""
    name: str
    trusted: bool

class Issue:
    """An issue, which is withheld if a stranger wrote it."""
    number: int
    url: str
    open: bool
    title: str
    body: str
    author: Person
    labels: list[Label]
    comments: list[Comment]
    edited_at: int
    withheld: bool

class Label:
    name: str
    by: Person
    at: int

class Comment:
    id: str
    url: str
    at: int
    author: Person
    body: str
    own: bool
    verdict: str
    path: str
    line: int

class Pull:
    number: int
    url: str
    state: str
    branch: str
    base: str
    head: str
    title: str
    body: str
    draft: bool
    checks: list[Check]
    reviews: list[Comment]

class Check:
    id: str
    name: str
    state: str
    summary: str
    url: str

def attempt(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Attempt:
    """Calls fn, and returns how that went. It never catches a stop, or the run's own budget.

    Nor does it catch a "storage" error, the limits on steps, depth and branches, or the end of its own branch or call.
    """

class Attempt:
    ok: bool
    value: Any
    error: Error
    """It is None if ok."""

class Error:
    kind: str
    """Such as "throttled", "timeout", "schema", "command", "not_found", "denied", "budget" or "failed"."""
    message: str

def fail(message: str | Error, *, value: Any = None) -> NoReturn:
    """Ends the flow, or the nearest attempt. Given an attempt's error, it raises that again.

    value becomes the run's, or the attempt's.
    """

def halt(message: str | Error, *, value: Any = None) -> None:
    """Fails the flow so that no attempt catches it. A resume goes on after it."""

def unfinished(reason: str | None) -> None:
    """Says why the work would not be done if the budget ended the flow now. None takes that back.

    While there is a reason, even an endless flow exits with 3 when its budget is spent.
    """

def each(items: Iterable[Any], fn: Callable[[Any], Any], *, limit: int | None = None, name: Callable[[Any], Any] | bool | None = None) -> list[Attempt]:
    """Attempts fn(item) for all items at once, or limit at a time.

    Each is an item on the run's board, named by itself or by name(item). With name = False, none is.

    A string or a number names itself, a list is named by its strings and numbers, and a function by its name. A dict or an
    object is named by its first field among name, title, label, id, key, path, file, number and role. A dict with none of
    them is named by its first string or number. Anything else is named by its place, as "item 3".

    A title is cut at 48 characters, with secrets masked. The second of two equal titles is "x (2)". The full name starts
    with the parent's, as in "fix / b.go".
    """

def parallel(fns: Sequence[Callable[[], Any]], *, limit: int | None = None) -> list[Any]:
    """Calls the functions at once, and returns their values. If one fails, the others are interrupted."""

def race(fns: Sequence[Callable[[], Any]]) -> Any:
    """Returns the value of the first function to end, and interrupts the others."""

def work(name: Any, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls fn as a named item on the run's board, and returns its value. name may be what queued() has returned."""

def queued(name: Any) -> Any:
    """Puts an item on the board, and returns a handle that work(), each(), status(of=) and winner() take in place of a name.

    Use the handle to go back into the item, from any branch. The times add up, and the last visit decides the state.
    """

def phase(title: Any) -> None:
    """Begins a stage of the current item, or of the run, and ends the one before. None only ends it.

    A phase that is begun again is the same phase. The phases of a called flow, or of a branch with no name, lie inside the
    caller's.
    """

def status(text: Any, *, state: str | None = None, of: Any = None) -> None:
    """Says what the current item is doing. state is how it ends: "done", "failed", "stopped" or "queued". of names one of its items instead.

    The text has at most 200 characters. It goes when the item ends, unless a state is given. "queued" means that the flow
    will come back to the item. of means the latest item of that name, also after it has ended. Outside any item, status
    speaks of the current phase.
    """

def winner(name: Any) -> None:
    """Marks one of the items that each() or work() has named here as the chosen one."""

def housekeeping(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls fn, and returns its value. Views show the commands that it runs only among the details."""

def call(ref: str, task: str = "", *, agents: dict[str, Agent] = ..., envs: dict[str, Environment] = ..., params: _Dict = ...,
         workspace: Environment = ..., budget: _Dict = ...) -> Any:
    """Runs another flow, and returns its value.

    ref is as for -f, but the caller's neighbours come first, a path is relative to the caller's file, and ":NAME" is a flow
    of the same module. A role that is left out gets the caller's agent of the same name. The workspace is the caller's
    unless it is given.

    Each agent and environment must have the grant, capabilities, CLI and resources that the callee declares, and gets just
    that grant. A callee that asks for user = "read" gets "tools" if its caller has no more.

    What the callee spends also counts against every caller. When its own budget is spent, the caller gets a "budget" error
    that it can catch, or None from an endless flow with nothing unfinished. The callee's sessions end with the call.
    """

def sleep(duration: _Duration) -> None:
    """Waits."""

def now() -> float:
    """Returns the time, in seconds since 1970. A resume gets the same values."""

def print(*values: Any, sep: str = " ") -> None:
    """Shows a line, and records it."""

def sum(items: Iterable[Any], start: Any = 0) -> Any:
    """Adds the items with +."""

def round(x: float, ndigits: int | None = None) -> Any:
    """Rounds, and takes a half to the even side. Without ndigits it returns an int."""

def load(file: str, /, *names: str, **renamed: str) -> None:
    """Takes names from another .star file in the flow's folder.

    The path is relative to the file that loads it, and a symlink must not lead out of the flow's folder. The file runs
    once, and its own flow() calls are ignored. Files may not load each other in a circle.
    """

class _Json:
    def decode(self, x: str, default: Any = ...) -> Any:
        """Reads JSON. For text that is not JSON it returns the default, if there is one."""
    def encode(self, value: Any, /) -> str: ...
    def encode_indent(self, value: Any, /, *, prefix: str = "", indent: str = "\t") -> str: ...
    def indent(self, text: str, /, *, prefix: str = "", indent: str = "\t") -> str: ...

json: _Json

class _Yaml:
    """Reads and writes YAML. Comments and tags are lost, so use re.sub to change one line of a person's file.

    Aliases and << are expanded. yes, on, and a scalar with a tag such as !Ref stay strings. The limits are 4 MiB of text,
    200 levels, and 1,000,000 values once aliases are expanded.
    """
    def decode(self, text: str, default: Any = ...) -> Any:
        """Reads one document. For text that is not YAML it returns the default, if there is one. Dates stay strings."""
    def decode_all(self, text: str) -> list[Any]:
        """Reads all the documents."""
    def encode(self, value: Any) -> str:
        """Writes dicts, lists, strings, numbers, bools and None. Keys keep their order."""

yaml: _Yaml

class _Re:
    r"""Regular expressions as in Python, but in RE2's syntax: there is no look-around and no backreference, and \w, \d, \s
    and \b know only ASCII.

    For any letter, write \pL. There is no verbose mode. After an empty match, a search goes on at the next character. A
    search counts as one of the flow's steps for each character that it reads, and more for a large pattern.

    A pattern has at most 16 KiB, fewer than 200 groups, and 20,000 instructions once its counts are written out.
    """
    I: int
    IGNORECASE: int
    M: int
    MULTILINE: int
    S: int
    DOTALL: int
    def search(self, pattern: str | Pattern, string: str, flags: int = 0) -> Match | None:
        """Returns the first match."""
    def match(self, pattern: str | Pattern, string: str, flags: int = 0) -> Match | None:
        """Returns a match at the start."""
    def fullmatch(self, pattern: str | Pattern, string: str, flags: int = 0) -> Match | None:
        """Returns a match of the whole string."""
    def findall(self, pattern: str | Pattern, string: str, flags: int = 0) -> list[Any]:
        """Returns for each match its text, its one group, or a tuple of its groups."""
    def finditer(self, pattern: str | Pattern, string: str, flags: int = 0) -> list[Match]: ...
    def sub(self, pattern: str | Pattern, repl: str | Callable[[Match], str], string: str, count: int = 0, flags: int = 0) -> str:
        r"""Replaces matches. In a string, \1 and \g<name> stand for groups."""
    def split(self, pattern: str | Pattern, string: str, maxsplit: int = 0, flags: int = 0) -> list[Any]: ...
    def compile(self, pattern: str, flags: int = 0) -> Pattern: ...
    def escape(self, text: str) -> str:
        """Returns a pattern that matches just that text."""

re: _Re

class Pattern:
    pattern: str
    def search(self, string: str) -> Match | None: ...
    def match(self, string: str) -> Match | None: ...
    def fullmatch(self, string: str) -> Match | None: ...
    def findall(self, string: str) -> list[Any]: ...
    def finditer(self, string: str) -> list[Match]: ...
    def sub(self, repl: str | Callable[[Match], str], string: str, count: int = 0) -> str: ...
    def split(self, string: str, maxsplit: int = 0) -> list[Any]: ...

class Match:
    """Where a pattern was found. A group is given by its number or its name, and offsets count bytes."""
    def __getitem__(self, group: int | str) -> str: ...
    def group(self, *groups: int | str) -> Any: ...
    def groups(self, default: Any = None) -> tuple[Any, ...]: ...
    def groupdict(self, default: Any = None) -> _Dict: ...
    def start(self, group: int | str = 0) -> int: ...
    def end(self, group: int | str = 0) -> int: ...
    def span(self, group: int | str = 0) -> tuple[int, int]: ...

class _Math:
    """The common functions of Python's math. One fails if finite arguments have no finite result.

    The last digit of a logarithm, a power or an angle can differ between kinds of processor, so give such a number a
    precision before it goes into a prompt.
    """
    e: float
    pi: float
    inf: float
    nan: float
    def ceil(self, x: float, /) -> int: ...
    def floor(self, x: float, /) -> int: ...
    def trunc(self, x: float, /) -> int: ...
    def fabs(self, x: float, /) -> float: ...
    def sqrt(self, x: float, /) -> float: ...
    def pow(self, x: float, y: float, /) -> float: ...
    def exp(self, x: float, /) -> float: ...
    def log(self, x: float, base: float = ..., /) -> float: ...
    def log2(self, x: float, /) -> float: ...
    def log10(self, x: float, /) -> float: ...
    def hypot(self, x: float, y: float, /) -> float: ...
    def sin(self, x: float, /) -> float: ...
    def cos(self, x: float, /) -> float: ...
    def tan(self, x: float, /) -> float: ...
    def tanh(self, x: float, /) -> float: ...
    def asin(self, x: float, /) -> float: ...
    def acos(self, x: float, /) -> float: ...
    def atan(self, x: float, /) -> float: ...
    def atan2(self, y: float, x: float, /) -> float: ...
    def isnan(self, x: float, /) -> bool: ...
    def isinf(self, x: float, /) -> bool: ...
    def isfinite(self, x: float, /) -> bool: ...

math: _Math

class _Path:
    """Works on the text of a path, as Python's os.path does. For files, see Environment."""
    def join(self, *parts: str) -> str: ...
    def dirname(self, path: str) -> str: ...
    def basename(self, path: str) -> str: ...
    def split(self, path: str) -> tuple[str, str]: ...
    def splitext(self, path: str) -> tuple[str, str]: ...
    def normpath(self, path: str) -> str: ...
    def isabs(self, path: str) -> bool: ...
    def relpath(self, path: str, start: str) -> str: ...
    def match(self, pattern: str, path: str) -> bool:
        """Reports whether a path fits a pattern as for glob(). Here wildcards also match a leading dot."""

path: _Path

class _Date:
    """Turns seconds since 1970, which now() gives, into text and back. The time is UTC unless an offset such as "+02:00" is given.

    There are no named time zones, because their rules could change between a run and its resume.
    """
    def format(self, seconds: float, format: str | None = None, offset: str = "Z") -> str:
        """Takes a format as for strftime, such as "%Y-%m-%d". The default gives 2030-01-31T09:30:00Z."""
    def parse(self, text: str, format: str | None = None) -> float:
        """Reads ISO 8601, or the format."""
    def parts(self, seconds: float, offset: str = "Z") -> DateParts: ...

date: _Date

class DateParts:
    year: int
    month: int
    day: int
    hour: int
    minute: int
    second: int
    weekday: int
    """Monday is 0."""

def run(*, flow: str = ..., task: str = ..., params: _Dict = ..., budget: _Dict = ..., agents: _Dict = ..., commands: _Dict = ...,
        human: Any = ..., files: dict[str, str] = ..., envs: _Dict = ..., allow: _Strings = ..., forge: _Dict = ...,
        resumes: list[_Dict] = ..., fails: str = ...) -> Any:
    """Only in a test_ function of NAME_test.star: runs the flow against scripts, in memory and on a virtual clock.

    agents maps roles to scripts, commands maps a part of a command's text to one, and human is one. A script is a
    string, a dict for JSON, an exit status, reply(), a function of the request, or a list of those, whose last
    item repeats. With fails, the flow must fail with that text in "kind: message".

    The result has value, error, turns, commands, questions, steers, calls, printed, files, envs, seconds, failures,
    commits, branches, comments, published and pulls. Check it with assert.eq(got, want), assert.contains(whole, part),
    assert.lacks(whole, part) and assert.true(value).

    flow is a ref as for call(), by default the flow beside the file. task defaults to "the task" if the flow needs one. An
    optional role is filled only if agents names it, and every agent has every capability. envs is {role: {path: content}}.

    Each request has at, the seconds since the run began. One in turns has role, session (1, 2, ... by first turn), prompt,
    workdir, files and item. One in commands has command (a list's words are joined by spaces), vars, workdir, files, item
    and housekeeping. One in questions or steers has text, and options or session. calls has the answers of hooks and tools,
    with moment, block and text. board maps each item's full name to its title, parent, phase, state, status, winner,
    seconds, turns and cost. failures has those that were resumed, commits has the messages that landed, and branches is
    {name: files} for what keep() left.

    In forge, the repository is owner/project, its default branch is main with the workspace's files, and the token belongs
    to hmz. A person is given by name, and is maintainer if left out. Times are seconds since the run began, and may be
    negative. Nothing exists before its at, which is 0 by default.

    An issue is a dict with any of number (by default its place, from 1), title, body, author, labels, comments, at,
    edited_at and closed_at. A label is a name, or a dict of name, by and at. A comment or a review is a text, or a dict of
    body, author, at, verdict, path and line; with key, it is one that hmz wrote in an earlier run. A pull has branch, and
    any of number, title, body, state, reviews and files. New ones are numbered from 101.

    A check is pending for its takes, and then fails if its status is not 0; its text is its log. A reply of reviews is a
    review, reply([...]) with several, or None, and that list does not repeat. With reply(write = ...) a person pushes those
    files, so a publish that lacks their commit fails as "conflict". A function in checks or reviews gets a request like
    those in published, and one in errors gets method, number and branch.

    Each of the result's comments has number, text and key. Each of published has number, branch, commit, title, body and
    files; files is empty for a commit that a scripted command made up. pulls has every pull request at the end.
    """

def reply(text: Any = "", *, status: int = 0, stderr: str = "", error: str = ..., write: _Dict = ..., takes: _Duration = 0,
          cost: float = 0, tokens: int = 100, calls: list[_Dict] = ...) -> Any:
    """Only in a test: what an agent, a command or a person does when asked once. error is the kind of a failure.

    write is {path: content}, written as the reply ends; None deletes a file. calls is what the CLI raises during the turn:
    dicts of a moment and its fields, or {"moment": "tool", "tool": NAME, "input": {...}}.
    """
