"""Tells a check that could not run from one that ran and failed."""

load("_failures.star", "UNRUNNABLE")

# A tool says why it gave up within so many lines of the end of its output.
LAST_LINES = 25

# What tools print when they cannot start what they were asked to: how the line begins, and a part of it.
CANNOT_START = [
    (("make", "gmake"), "] Error 127"),
    (("make", "gmake"), "] Error 126"),
    (("make", "gmake"), "No targets specified and no makefile found"),
    (("npm ",), "Missing script:"),
    (("npm ",), "Could not read package.json"),
    (("npm ",), "could not determine executable to run"),
    (("npm ",), "Unknown command:"),
    (("npm ",), "code ENOTCACHED"),  # offline, npx has no such program
    (("npm ",), "code E404"),
    (("node: bad option:",), ""),
    (("Unknown command: \"",), ""),  # npm
    (("Error: no test specified",), ""),  # the script that npm init writes
    (("",), "ERR_PNPM_NO_SCRIPT"),
    (("",), "ERR_PNPM_NO_IMPORTER_MANIFEST_FOUND"),
    (("error Command \"", "× Command \"", "ERR_PNPM_", "[ERR_PNPM_"), "\" not found"),  # yarn 1, pnpm
    (("Usage Error: Couldn't find a script named",), ""),  # later yarn
    (("error Couldn't find a package.json",), ""),  # yarn 1
    (("error: Script not found",), ""),  # bun
    (("git: ",), "is not a git command"),
    (("error: Failed to spawn:",), ""),  # uv
    (("Command not found:",), ""),  # poetry
    (("ERROR: file or directory not found:",), ""),  # pytest
    (("pytest: error: ", "python -m pytest: error: "), "unrecognized arguments"),
    (("go ",), ": unknown command"),
    (("go: ",), "go.mod file not found"),
    (("pattern ",), "no such file or directory"),  # go
    (("stat ",), ": directory not found"),  # go
    (("flag provided but not defined: ",), ""),  # go
    (("go: ", "pattern "), "main module"),
    (("error: no such command:", "error: could not find `Cargo.toml`"), ""),
    (("[ERROR] ",), "Unknown lifecycle phase"),
    (("[ERROR] ",), "Could not create local repository"),
    (("[ERROR] ",), "there is no POM in this directory"),
    (("error: Justfile does not contain recipe", "error: No justfile found"), ""),
    (("bash: -c: ",), "syntax error"),
    (("bash: -c: ",), "unexpected EOF"),
    (("bash: line ",), ": cd: "),
]

# What follows the interpreter's own name when `python -m` finds nothing to run.
PYTHON_CANNOT_START = ("No module named ", "Error while finding module specification ")

# How interpreters say that a script is not there: the words before its path, and after it.
MISSING_SCRIPT = [
    (": can't open file '", "'"),  # Python
    ("Error: Cannot find module '", "'"),  # Node
    ("Could not find '", "'"),  # node --test
    (": 0: cannot open ", ": "),  # dash
    (": 0: Can't open ", "\n"),  # an older dash
    ("Can't open perl script \"", "\""),
    ("ruby: No such file or directory -- ", " (LoadError)"),
    ("Could not open input file: ", "\n"),  # PHP
]

# How test runners begin a line about a test that ran. What is missing or withheld is then that test's trouble.
TESTS_RAN = ("FAILED ", "FAIL: ", "--- FAIL: ", "not ok ", "Tests: ", "test result: ", "Ran ", "# tests ", "ℹ tests ")

# Parts of the line in which a shell says that it cannot start a program.
SHELL_CANNOT_START = ("not found", "No such file", "Permission denied", "cannot execute", "bad interpreter", "Is a directory")

# Parts of a line, in lower case, about access that a program did not get.
REFUSALS = ("read-only", "readonly", "erofs", "denied", "eacces", "not permitted", "writable")

def has_any(line, parts):
    return any([part in line for part in parts])

def last_lines(text):
    lines = [line.strip()[:300] for line in text[-20000:].split("\n") if line.strip()]
    return lines[-LAST_LINES:]

def cannot_start(line):
    """Reports whether line is a tool's word that it had nothing to run."""
    program, _, complaint = line.partition(": ")
    program = path.basename(program)
    if program.lower().startswith(("python", "pypy")) and complaint.startswith(PYTHON_CANNOT_START):
        return True

    # A target that another one needs is a missing source, which is the worker's to write.
    if program.startswith(("make", "gmake")) and "No rule to make target" in complaint:
        return "needed by" not in complaint
    return any([line.startswith(starts) and part in line for starts, part in CANNOT_START])

def missing_program(line):
    """Returns "jest" for a line like "sh: 1: jest: not found" or "./t.sh: line 3: jest: command not found", else ""."""
    parts = line.split(": ")
    is_bash = parts[-1] == "command not found" and len(parts) in (3, 4)
    is_dash = parts[-1] == "not found" and len(parts) == 4 and parts[1].removeprefix("line ").isdigit()
    return parts[-2] if is_bash or is_dash else ""

def missing_script(line):
    """Returns the file name of the script that line says is not there, or ""."""
    for before, after in MISSING_SCRIPT:
        if before in line:
            return path.basename(line.partition(before)[2].partition(after)[0])
    return ""

def why_unrunnable(command, output):
    """Returns why a command that failed seems not to have run at all, or "" if it ran."""
    complaint = complaint_of(command, output)
    if complaint:
        return (complaint + "\n" + output.fence).strip()
    if output.fence and not ran_tests(output) and not only_warned(output):
        return "it needs something outside the fence\n" + output.fence
    return ""

def only_warned(output):
    """Reports whether a tool warned of what it could not reach, such as its cache, and went on."""
    lines = (output.stdout[-100000:] + "\n" + output.stderr[-100000:]).lower().split("\n")
    refusals = [line for line in lines if has_any(line, REFUSALS)]
    return bool(refusals) and all(["warn" in line for line in refusals])

def ran_tests(output):
    return any([line.startswith(TESTS_RAN) for line in last_lines(output.stdout) + last_lines(output.stderr)])

def complaint_of(command, output):
    """Returns the words with which a shell or a tool said that it had nothing to run, or ""."""
    errors = last_lines(output.stderr)
    lines = last_lines(output.stdout) + errors
    if output.status in UNRUNNABLE:
        telling = [line for line in lines if has_any(line, SHELL_CANNOT_START)]
        return "\n".join((telling or lines)[-3:] + ["(status %d)" % output.status])
    if ran_tests(output):
        return ""

    for i, line in enumerate(lines):
        # make gives only the status, after the line that names the program.
        if cannot_start(line):
            return "\n".join(lines[max(i - 1, 0):i + 1]) if "] Error 12" in line else line

    # A file that the check needs but does not name is the worker's to write. A program on PATH is not.
    named = [path.basename(word.strip("\"';()")) for word in command.split()]
    sourced = [name for before, name in zip(named, named[1:]) if before in ("source", ".")]
    for line in errors:
        if missing_script(line) and missing_script(line) in named:
            return line
        if any([line.endswith(name + ": No such file or directory") for name in sourced]):
            return line
    program = missing_program(errors[-1]) if errors else ""
    if program and "/" not in program:
        return errors[-1]
    return ""
