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
    async, await              each(items, fn), parallel(fns), race(fns)

The top level of a file can only compute and declare, and its values are frozen afterwards. Strings index by byte,
and have ljust, rjust, center and zfill. A duration is a number of seconds, or a string such as "1h30m".
An argument after a * must be given by name.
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
    """

def agent(*, local: _Level = "all", user: _UserLevel = "tools", system: _Level = "read", online: _Online = "all",
          hosts: _Strings = ..., read: _Strings = ..., write: _Strings = ..., skills: _Strings = ..., needs: _Strings = ...,
          cli: str = ..., optional: bool = False, sidecars: Sequence[Any] = ...) -> Any:
    """Declares a role, which the user fills with -a.

    local, user, system and online say what it may reach of its folder, the home, the machine and the network.
    hosts, read and write are exceptions. needs lists what its CLI must be able to do, such as "fork" or "steer".
    """

def env(*, local: _Level = "all", user: _UserLevel = "tools", system: _Level = "read", online: _Online = "all",
        hosts: _Strings = ..., read: _Strings = ..., write: _Strings = ..., cpus: int = ..., memory: int | str = ...,
        gpus: int = ..., image: str = ..., pool: bool = False, optional: bool = False) -> Any:
    """Declares a folder, here or on another machine, which the user names with -e. The grant is as for agent()."""

def sidecar(env: str, programs: _Strings, *, vars: _Strings = ..., timeout: _Duration = ...) -> Any:
    """Declares programs that an agent's commands run in another environment."""

class _Param:
    """Declares a param, which the user sets with -p. Without a default it is required; with None it may stay unset."""
    def int(self, default: builtins.int | None = ..., *, min: builtins.int = ..., max: builtins.int = ..., help: str = "", fixed: builtins.bool = False) -> Any: ...
    def float(self, default: builtins.float | None = ..., *, min: builtins.float = ..., max: builtins.float = ..., help: str = "", fixed: builtins.bool = False) -> Any: ...
    def bool(self, default: builtins.bool | None = ..., *, help: str = "", fixed: builtins.bool = False) -> Any: ...
    def string(self, default: str | None = ..., *, help: str = "", fixed: builtins.bool = False) -> Any: ...
    def choice(self, default: str | None = ..., choices: _Strings = ..., *, help: str = "", fixed: builtins.bool = False) -> Any: ...
    def list(self, default: _Strings | None = ..., *, help: str = "", fixed: builtins.bool = False) -> Any: ...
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
        """Runs a command that flow(trusted = ...) declares, outside the fence."""

class _Agents:
    def __getattr__(self, role: str) -> Agent: ...

class _Envs:
    def __getattr__(self, role: str) -> Environment: ...

class Budget:
    """The limits of the run, or of the call. Each is None if it is not set."""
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
    """A role, as the user has filled it."""
    role: str
    cli: str
    model: str
    effort: str
    def session(self, *, env: Environment | None = None, model: str | None = None, effort: str | None = None) -> Session:
        """Returns a new conversation, by default in the workspace. model and effort are wishes, used if the role's CLI has them."""
    def turn(self, prompt: str, *, schema: _Dict | None = None, budget: _Dict | None = None, env: Environment | None = None,
             model: str | None = None, effort: str | None = None) -> Answer:
        """Takes one turn in a session of its own."""
    def derive(self, *, local: _Level = ..., user: _UserLevel = ..., system: _Level = ..., online: _Online = ...,
               hosts: _Strings = ..., read: _Strings = ..., write: _Strings = ..., skills: _Strings = ...) -> Agent:
        """Returns the same agent under a grant that is no wider."""
    def quota(self) -> list[Quota]:
        """Returns what is left of the role's subscriptions."""
    def on(self, moment: Literal["session_start", "user_prompt_submit", "pre_tool_use", "permission_request", "ask_user",
                                 "subagent_start", "subagent_stop", "notification", "stop", "session_end"],
           fn: Callable[[Any], _Dict | None] | None) -> None:
        """Sets a hook. fn(event) may return a dict, such as {"block": True, "reason": "why"}."""
    def tool(self, fn: Callable[..., Any], *, name: str = ..., description: str = ..., schema: _Dict = ...) -> None:
        """Lets the agent call a function of the flow."""

class Session:
    """One conversation with an agent."""
    def turn(self, prompt: str, *, schema: _Dict | None = None, budget: _Dict | None = None, env: Environment | None = None) -> Answer:
        """Takes one turn. schema is a JSON Schema for the answer, and budget has the keys of -b, as in {"duration": "10m"}.

        env moves the conversation to another environment.
        """
    def usage(self) -> Spent:
        """Returns what the session has spent so far, also in the middle of a turn."""
    def fork(self, *, env: Environment | None = None) -> Session:
        """Returns a new session that knows all that this one does."""
    def steer(self, text: str, *, interrupt: bool = False) -> None:
        """Speaks into the running turn, from another branch. With interrupt, the agent first stops what it is doing."""
    def close(self) -> None:
        """Ends the session's CLI now, rather than with the run."""

class Answer:
    text: str
    value: Any
    """The answer as JSON, if the turn had a schema."""
    usage: Usage

class Quota:
    account: str
    model: str
    headroom: float
    windows: dict[str, float]
    age: float

class Environment:
    """A folder: ctx.workspace, ctx.envs.ROLE, or a copy of one. Paths stay inside it, and obey the fence."""
    workdir: str
    def exec(self, command: str | _Strings, *, timeout: _Duration | None = None, vars: dict[str, str] | None = None, check: bool = False,
             housekeeping: bool = False) -> Output:
        """Runs a shell script (a string) or a program (a list). A status other than 0 is an error only with check.

        Pass an agent's or a user's text in a list or in vars, never inside a script.
        """
    def verify(self, command: str | _Strings, *, timeout: _Duration | None = None, vars: dict[str, str] | None = None, check: bool = False,
               artifacts: _Strings = ..., files: _Strings | dict[str, str] = ..., housekeeping: bool = False) -> Output:
        """Is exec in a fresh folder that has only the artifacts from here, and files that agents cannot read."""
    def read(self, path: str) -> str:
        """Returns a whole file."""
    def write(self, path: str, content: str) -> None:
        """Replaces a file in one step, and makes its folders."""
    def exists(self, path: str) -> bool:
        """Reports whether there is a file or a folder at the path."""
    def glob(self, pattern: str) -> list[str]:
        """Returns the sorted paths that match a pattern such as "src/**/*.{js,ts}". Wildcards skip names that start with a dot."""
    def fingerprint(self) -> str:
        """Returns a string that changes when the files do, less those that git ignores."""
    def subdir(self, path: str) -> Environment:
        """Returns a folder inside, which is made if it is missing."""
    def clone(self, id: str | None = None) -> Environment:
        """Returns a copy with everything in it, uncommitted work too."""
    def scratch(self, id: str | None = None) -> Environment:
        """Returns an empty folder."""
    def worktree(self, ref: str = "HEAD", *, dir: str | None = None, copy: _Strings = [".env"], ignored: bool = True,
                 refs: Literal["all", "read"] = "all") -> Environment:
        """Returns a detached git worktree of a commit."""
    def instance(self, source: Environment | None = None) -> Environment:
        """Returns a clone of source, by default the workspace, on a machine of its own."""
    def remove(self, discard: bool = False) -> None:
        """Deletes a clone, a scratch folder, an instance or a worktree."""
    def snapshot(self, name: str | None = None) -> str:
        """Keeps HEAD, the index and the files under a git ref, and returns that ref."""
    def snapshots(self) -> list[str]:
        """Returns those refs, oldest first."""
    def rewind(self, ref: str) -> None:
        """Restores a snapshot, or checks out any other commit."""
    def diff(self, since: str | None = None) -> str:
        """Returns a patch: since the ref, else since the copy was made, else since HEAD."""
    def changes(self, since: str | None = None) -> dict[str, str]:
        """Maps each changed path to "added", "modified" or "deleted"."""
    def apply(self, source: Environment, *, conflicts: Literal["refuse", "mark"] = "refuse") -> Applied:
        """Merges into these files what has changed in source."""
    def baseline(self, to: str | None = None) -> str:
        """Counts a copy's changes from its files as they are now. Returns a value that `to` goes back to."""
    def restore(self, paths: _Strings) -> None:
        """Takes those paths of a copy back to its baseline."""
    def patch(self, path: str, edits: list[tuple[int, str, str]]) -> bool:
        """Makes (offset, old, new) edits to a file at once. If one does not fit, it changes nothing and returns False."""
    def pick(self, commit: str, onto: str = "") -> list[str]:
        """Writes a commit's changes into a new worktree, or moves its own onto another commit. Returns the paths that conflict."""
    def ignored(self, original: Environment) -> Ignored:
        """Compares the files that git ignores in a copy with those in its original."""
    def borrow(self, source: Environment, paths: _Strings) -> None:
        """Replaces those paths of a copy with another copy's."""
    def commit_all(self, message: str) -> bool:
        """Commits all that is uncommitted in a clone, and reports whether there was anything."""
    def head(self) -> str | None:
        """Returns the name of the branch that is checked out."""
    def branch(self) -> Branch:
        """Returns the branch that the flow's commits land on."""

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
    """How long it took. It is None for a command that is replayed from the journal of an older hmz."""

class Applied:
    files: list[str]
    conflicts: list[str]

class Ignored:
    new: list[str]
    modified: list[str]
    dependencies: list[str]

class Branch:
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
        """Commits a worktree's changes on top of base, on no branch."""
    def land(self, commit: str, *, spare: _Strings = ...) -> str | None:
        """Moves the branch on to the commit. Returns None if the branch is not at the commit's parent."""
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
        """Returns what was typed, one of the options, or a dict for a schema. If nobody is there, that is "" or the defaults."""
    def confirm(self, text: str, *, timeout: _Duration | None = None) -> bool:
        """Asks yes or no. If nobody is there, it returns False."""
    def away(self) -> bool:
        """Reports whether nobody is there to answer."""

class Forge:
    """The repository's issues and pull requests. It needs flow(forge = True). strangers also gives what outsiders wrote."""
    def repository(self) -> Repository: ...
    def issues(self, label: str | None = None, *, strangers: bool = False) -> list[Issue]:
        """Returns the open issues, oldest first, without their comments."""
    def issue(self, number: int, *, strangers: bool = False) -> Issue: ...
    def comment(self, number: int, text: str, *, key: str | None = None) -> Comment:
        """Posts a comment on an issue or a pull request."""
    def fetch(self, branch: str | None = None) -> str | None:
        """Returns the commit of a branch of the server, which worktree() then takes."""
    def publish(self, commit: str, branch: str, *, title: str = ..., body: str = ..., base: str = ..., draft: bool = False) -> Pull:
        """Pushes the commit to a branch, and opens or updates its pull request."""
    def find_pull(self, branch: str) -> Pull | None: ...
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
    name: str
    trusted: bool

class Issue:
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
    """Calls fn, and returns how that went. It never catches a stop, or the run's own budget."""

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
    """Ends the flow, or the nearest attempt. Given an attempt's error, it raises that again."""

def halt(message: str | Error, *, value: Any = None) -> None:
    """Fails the flow so that no attempt catches it. A resume goes on after it."""

def unfinished(reason: str | None) -> None:
    """Says why the work would not be done if the budget ended the flow now. None takes that back."""

def each(items: Iterable[Any], fn: Callable[[Any], Any], *, limit: int | None = None, name: Callable[[Any], Any] | bool | None = None) -> list[Attempt]:
    """Attempts fn(item) for all items at once, or limit at a time.

    Each is an item on the run's board, named by itself or by name(item). With name = False, none is.
    """

def parallel(fns: Sequence[Callable[[], Any]], *, limit: int | None = None) -> list[Any]:
    """Calls the functions at once, and returns their values. If one fails, the others are interrupted."""

def race(fns: Sequence[Callable[[], Any]]) -> Any:
    """Returns the value of the first function to end, and interrupts the others."""

def work(name: Any, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls fn as a named item on the run's board, and returns its value. name may be what queued() has returned."""

def queued(name: Any) -> Any:
    """Puts an item on the board, and returns a handle that work(), each(), status(of=) and winner() take in place of a name."""

def phase(title: Any) -> None:
    """Begins a stage of the current item, or of the run, and ends the one before. None only ends it."""

def status(text: Any, *, state: str | None = None, of: Any = None) -> None:
    """Says what the current item is doing. state is how it ends: "done", "failed", "stopped" or "queued". of names one of its items instead."""

def winner(name: Any) -> None:
    """Marks one of the items that each() or work() has named here as the chosen one."""

def housekeeping(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls fn, and returns its value. Views show the commands that it runs only among the details."""

def call(ref: str, task: str = "", *, agents: dict[str, Agent] = ..., envs: dict[str, Environment] = ..., params: _Dict = ...,
         workspace: Environment = ..., budget: _Dict = ...) -> Any:
    """Runs another flow, and returns its value."""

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
    """Takes names from another .star file in the flow's folder."""

class _Json:
    def decode(self, x: str, default: Any = ...) -> Any:
        """Reads JSON. For text that is not JSON it returns the default, if there is one."""
    def encode(self, value: Any, /) -> str: ...
    def encode_indent(self, value: Any, /, *, prefix: str = "", indent: str = "\t") -> str: ...
    def indent(self, text: str, /, *, prefix: str = "", indent: str = "\t") -> str: ...

json: _Json

class _Yaml:
    def decode(self, text: str, default: Any = ...) -> Any:
        """Reads one document. For text that is not YAML it returns the default, if there is one. Dates stay strings."""
    def decode_all(self, text: str) -> list[Any]:
        """Reads all the documents."""
    def encode(self, value: Any) -> str:
        """Writes dicts, lists, strings, numbers, bools and None. Keys keep their order."""

yaml: _Yaml

class _Re:
    r"""Regular expressions, in RE2's syntax: there is no look-around and no backreference, and \w, \d, \s and \b know only ASCII."""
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
    """As in Python. A function fails if finite arguments have no finite result."""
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
    """Turns seconds since 1970, which now() gives, into text and back. The time is UTC unless an offset such as "+02:00" is given."""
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
    """

def reply(text: Any = "", *, status: int = 0, stderr: str = "", error: str = ..., write: _Dict = ..., takes: _Duration = 0,
          cost: float = 0, tokens: int = 100, calls: list[_Dict] = ...) -> Any:
    """Only in a test: what an agent, a command or a person does when asked once. error is the kind of a failure."""
