package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/dop251/goja"
	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/parser"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFile = 2 << 20

// A script is the body of an async function. The wrapper adds no line before it, so every line keeps its number.
// The outer function takes the names that differ between a script and one that it calls.
const (
	wrapperStart = "(function(args, workflow) { return async function() { "
	wrapperEnd   = "\n}})"
)

// exportedMeta matches from the start of a script to its meta, and captures the word export.
var exportedMeta = regexp.MustCompile(`^(?:\s|//.*\n|/\*(?:[^*]|\*+[^*/])*\*+/)*(export)\s+const\s+meta\b`)

// A script is a workflow's file, compiled.
type script struct {
	meta    meta
	program *goja.Program
}

func loadScript(path string) (*script, error) {
	source, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return compile(path, source)
}

func readFile(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFile+1))
	if len(data) > maxFile {
		return "", fmt.Errorf("%s is larger than %d MiB; keep long texts in files that the agents read", path, maxFile>>20)
	}
	return string(data), err
}

func compile(path, source string) (_ *script, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s: the engine cannot read this script: %v", path, cause)
		}
	}()
	if rest, ok := strings.CutPrefix(source, "#!"); ok {
		source = "//" + rest
	}
	at := exportedMeta.FindStringSubmatchIndex(source)
	if at == nil {
		return nil, lacksMeta(path, source)
	}
	source = wrapperStart + source[:at[2]] + "      " + source[at[3]:] + wrapperEnd
	tree, err := parser.ParseFile(nil, path, source, 0, parser.WithDisableSourceMaps)
	if err != nil {
		return nil, syntaxError(path, source, err)
	}
	body := bodyOf(tree)
	if body == nil {
		return nil, fmt.Errorf("%s: a } closes more than the script has opened", path)
	}
	s := &script{}
	if s.meta, err = readMeta(tree.File, body.List[0]); err != nil {
		return nil, err
	}
	body.List = body.List[1:]
	s.program, err = goja.CompileAST(tree, true)
	if fault, ok := errors.AsType[*goja.CompilerSyntaxError](err); ok && fault.File != nil {
		return nil, fmt.Errorf("%s:%d: %s", path, fault.File.Position(fault.Offset).Line, fault.Message)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

// bodyOf returns the script inside the wrapper, or nil if the script has closed the wrapper.
func bodyOf(tree *ast.Program) *ast.BlockStatement {
	statement, ok := tree.Body[0].(*ast.ExpressionStatement)
	if !ok || len(tree.Body) != 1 {
		return nil
	}
	outer, ok := statement.Expression.(*ast.FunctionLiteral)
	if !ok || len(outer.Body.List) != 1 {
		return nil
	}
	inner, ok := outer.Body.List[0].(*ast.ReturnStatement).Argument.(*ast.FunctionLiteral)
	if !ok {
		return nil
	}
	return inner.Body
}

const noImport = "a workflow cannot import; put the code in the script, or run another script with workflow()"

// unparsed says what to do about the syntax that a line which does not parse may hold.
var unparsed = []struct{ pattern, advice string }{
	{`(^|[^.\w$])import\s*[({*."']|^\s*import\s`, noImport},
	{`(^|;)\s*export\s`, "a workflow exports only meta; write its steps at the top level, and return its result"},
	{`async\s+function\s*\*|async\s*\*`, "this engine has no async generators; collect the values in a list"},
	{`(^|[;{])\s*(await\s+)?using\s+\w+\s*=`, "this engine has no `using`; use try and finally"},
	{`^\s*(interface|type|enum)\s+\w|(const|let)\s+\w+\s*:`, "a workflow is JavaScript; take out the TypeScript"},
}

func lacksMeta(path, source string) error {
	if at := regexp.MustCompile(`(?m)^import\b`).FindStringIndex(source); at != nil {
		return fmt.Errorf("%s:%d: %s", path, 1+strings.Count(source[:at[0]], "\n"), noImport)
	}
	return fmt.Errorf("%s:1: a workflow begins with `export const meta = {name: '…', description: '…'}`", path)
}

func syntaxError(path, source string, err error) error {
	faults, ok := errors.AsType[parser.ErrorList](err)
	if !ok || len(faults) == 0 {
		return fmt.Errorf("%s: %w", path, err)
	}
	lines := strings.Split(strings.TrimSuffix(source[len(wrapperStart):], wrapperEnd), "\n")
	number := min(max(faults[0].File.Position(faults[0].Offset).Line, 1), len(lines))
	message := faults[0].Message
	for _, syntax := range unparsed {
		if regexp.MustCompile(syntax.pattern).MatchString(lines[number-1]) {
			return fmt.Errorf("%s:%d: %s: %s", path, number, message, syntax.advice)
		}
	}
	return fmt.Errorf("%s:%d: %s", path, number, message)
}
