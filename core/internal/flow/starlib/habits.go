package starlib

import (
	"fmt"
	"regexp"
	"strings"

	"go.starlark.net/resolve"
	"go.starlark.net/syntax"
)

// The advice that several habits share.
const (
	onImport = "Starlark has no import. json, re, math, path, date and yaml are there already, " +
		`and load("_other.star", "name") takes a name from another file; see hmz flow api`
	onTry    = "Starlark has no try. Write result = attempt(fn, arg), and look at result.ok, result.value and result.error"
	onRaise  = `Starlark has no exceptions. Write fail("why"), which attempt(fn) can catch`
	onAssert = `Starlark has no assert statement. Write if not condition: fail("why"), or in a test assert.eq(got, want)`
	onAsync  = "Starlark has no async or await. A call such as agent.turn(prompt) waits by itself; " +
		"each(items, fn), parallel(fns) and race(fns) run several at once"
	onPower = "Starlark has no **. Write math.pow(x, y), which gives a float, or 1 << n for a power of two"
	onFiles = "use ctx.workspace.read(path), .write(path, text), .exists(path) and .glob(pattern)"
)

// ExplainSyntax returns a syntax error that says what to write instead, if a habit from Python caused it. Otherwise it returns fault.
func ExplainSyntax(fault syntax.Error, source []byte) syntax.Error {
	line, inFString := codeAt(string(source), int(fault.Pos.Line))
	advice := adviceOnMessage(fault.Msg, line)
	if inFString && (strings.HasPrefix(fault.Msg, "got string literal") || strings.HasPrefix(fault.Msg, "got identifier") || strings.HasPrefix(fault.Msg, "invalid escape")) {
		advice = `Starlark has no f-strings. Write "{} took {:.1f} s".format(name, seconds), or "%s took %.1f s" % (name, seconds)`
	}
	if advice != "" {
		fault.Msg = advice
	}
	return fault
}

// codeAt returns a line without its comment and with its strings emptied, and whether an f-string touches that line.
func codeAt(source string, number int) (line string, inFString bool) {
	const quoted = `"""(?:\\.|[^\\])*?"""|'''(?:\\.|[^\\])*?'''|"(?:\\.|[^\\"\n])*"|'(?:\\.|[^\\'\n])*'`
	var code strings.Builder
	current, done := 1, 0
	for _, at := range regexp.MustCompile(`(?s)#[^\n]*|(\b(?i:f|rf|fr))?(?:`+quoted+`)`).FindAllStringSubmatchIndex(source, -1) {
		current += strings.Count(source[done:at[0]], "\n")
		code.WriteString(source[done:at[0]])
		if source[at[0]] != '#' {
			code.WriteString(`""`)
		}
		breaks := strings.Count(source[at[0]:at[1]], "\n")
		code.WriteString(strings.Repeat("\n", breaks))
		inFString = inFString || at[2] >= 0 && current <= number && number <= current+breaks
		current += breaks
		done = at[1]
	}
	code.WriteString(source[done:])
	if lines := strings.Split(code.String(), "\n"); number >= 1 && number <= len(lines) {
		line = strings.TrimSpace(lines[number-1])
	}
	return line, inFString
}

// adviceOnMessage goes by what the parser met, and by the code on that line.
func adviceOnMessage(message, line string) string {
	got, _, _ := strings.Cut(strings.TrimPrefix(message, "got "), ", want")
	got = strings.Trim(got, "'")
	has := func(pattern string) bool { return regexp.MustCompile(pattern).MatchString(line) }
	if advice := adviceOnKeyword(got); advice != "" {
		return advice
	}
	switch {
	case has(`^assert\s+[^.=\s]`):
		return onAssert
	case got == "for" && has(`\bfor\b.*\bin\b|^for\b`) && !strings.HasSuffix(line, ":") || got == "for" && has(`\(.*\bfor\b`):
		return "Starlark has no generator expressions or set comprehensions. Write a list, as in sum([f(x) for x in items]) or set([x for x in items])"
	case got == "**" && has(`[\w)\]]\s*\*\*`):
		return onPower
	case got == "**" || got == "*" && has(`[\[(,]\s*\*`):
		return "Starlark spreads * and ** only into a call. Write a + b for lists, and a | b for dicts"
	case strings.Contains(message, "does not associate with"):
		return "Starlark does not chain comparisons. Write 0 < n and n < 3"
	case message == "got ',', want ':'" && has(`\{`):
		return "Starlark has no set literals. Write set([1, 2])"
	case got == "identifier" && has(`\b\d+_\d`):
		return "Starlark has no _ in numbers. Write 1000"
	case has(`:=`):
		return "Starlark has no :=. Assign the value on a line of its own"
	case got == ":" && has(`^(def\s+\w+\s*\(.*)?\b\w+\s*:\s*\w`), got == "-" && has(`\)\s*->`):
		return "Starlark has no type annotations. Leave them out, or put them in a comment: # type: (Context) -> str"
	case strings.HasPrefix(line, "@"):
		return "Starlark has no decorators. Declare a flow after its function, with flow(main, agents = {...})"
	case got == "string literal" && has(`(^|"")\s*""`):
		return "Starlark does not join strings that stand side by side. Put + or a comma between them"
	case strings.HasPrefix(message, "invalid escape sequence"):
		return message + `; write a pattern as a raw string, such as r"\d+"`
	case message == "not an identifier":
		if word := regexp.MustCompile(`\b(as|async|await|class|del|from|global|import|is|load|raise|try|with|yield)\b`).FindString(line); word != "" {
			return word + " is a reserved word; choose another name"
		}
	}
	return ""
}

func adviceOnKeyword(word string) string {
	switch word {
	case "import", "from":
		return onImport
	case "try", "except", "finally":
		return onTry
	case "raise":
		return onRaise
	case "async", "await":
		return onAsync
	case "class":
		return `Starlark has no classes. Keep the fields in a dict, and pass that to functions; describe an agent's answer with schema = {"type": "object", ...}`
	case "with":
		return "Starlark has no with. For files, " + onFiles + "; to clean up after a failure, use attempt(fn)"
	case "is":
		return "Starlark has no is. Write x == None, or x != None"
	case "del":
		return "Starlark has no del. Write items.pop(key)"
	case "global", "nonlocal":
		return "Starlark has no " + word + ". Keep what changes in a dict or a list that is made inside the flow's function"
	case "yield":
		return "Starlark has no yield. Append to a list, and return that"
	}
	return ""
}

// ExplainName adds what to write instead to the error of an undefined name, if that name is one of Python's.
func ExplainName(fault resolve.Error) resolve.Error {
	rest, undefined := strings.CutPrefix(fault.Msg, "undefined: ")
	name, _, _ := strings.Cut(rest, " ")
	if advice := adviceOnName(name); undefined && advice != "" {
		fault.Msg = fmt.Sprintf("undefined: %s; %s", name, advice)
	}
	return fault
}

func adviceOnName(name string) string {
	switch name {
	case "true", "false", "null":
		return "write True, False or None"
	case "isinstance":
		return `write type(x) == "string", or "int", "float", "bool", "list", "dict"`
	case "assert":
		return `write if not condition: fail("why"); only a flow's tests have assert.eq`
	case "Exception", "ValueError", "RuntimeError", "exit":
		return `write fail("why")`
	case "open", "glob", "shutil":
		return onFiles
	case "os", "Path", "pathlib":
		return "use path.join and its kin for the text of paths; for files, " + onFiles
	case "subprocess":
		return "use ctx.workspace.exec(command)"
	case "time", "datetime":
		return "use now(), sleep(seconds), date.format(seconds) and date.parse(text)"
	case "random", "uuid":
		return "a resume must get the same values, so use ctx.run, hash(text), or the output of a command"
	case "asyncio":
		return "use each(items, fn), parallel(fns) or race(fns)"
	case "input":
		return "use ctx.human.ask(text)"
	case "map", "filter":
		return "write [f(x) for x in items if wanted(x)]"
	case "format":
		return `write "{:.2f}".format(x)`
	case "pow":
		return "use math.pow(x, y)"
	case "__name__":
		return "end the file with flow(main)"
	}
	return ""
}

// memberAdvice returns what stands for a function of Python's module of the same name, or "".
func memberAdvice(module, member string) string {
	switch module + "." + member {
	case "json.loads", "json.load", "yaml.safe_load", "yaml.load":
		return "use " + module + ".decode(text)"
	case "json.dumps", "json.dump", "yaml.safe_dump", "yaml.dump":
		return "use " + module + ".encode(value)"
	case "path.exists", "path.isfile", "path.isdir":
		return "use ctx.workspace.exists(path)"
	case "path.abspath":
		return "write path.join(ctx.workspace.workdir, name)"
	case "date.today", "date.now":
		return `write date.format(now(), "%Y-%m-%d")`
	}
	return ""
}
