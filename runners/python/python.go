package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	pythonVariable = "HUMANIZE_PYTHON"
	venvVariable   = "VIRTUAL_ENV"
	probePatience  = 20 * time.Second
)

//go:embed probe.py
var probeSource string

// An unfitError says why a Python cannot run flows.
type unfitError struct {
	program string
	reason  string
	// lacksPydantic says that installing pydantic would mend it.
	lacksPydantic bool
}

func (e *unfitError) Error() string { return e.program + " " + e.reason }

// choosePython returns the first of the candidates that is new enough and has pydantic 2.
func choosePython() (string, error) {
	var best *unfitError
	for _, program := range candidates() {
		python, unfit := probe(program)
		if unfit == nil {
			return python, nil
		}
		if best == nil || unfit.lacksPydantic && !best.lacksPydantic {
			best = unfit
		}
	}
	return "", refusal(best)
}

// refusal says how to get a Python that fits, given the one that came nearest, if there was any.
func refusal(nearest *unfitError) error {
	const (
		need  = "Python flows need Python 3.12 or later with pydantic 2"
		venv  = "~/.venvs/hmz"
		adopt = "export " + pythonVariable + "=" + venv + "/bin/python"
		fresh = "run `uv venv --python 3.12 " + venv + " && uv pip install --python " + venv + " pydantic && " + adopt + "`"
	)
	if nearest == nil {
		return errors.New(need + ", and there is no Python on PATH; " + fresh) //nolint:staticcheck // it begins with a proper name
	}
	if !nearest.lacksPydantic {
		return fmt.Errorf("%s, but %w; %s", need, nearest, fresh)
	}
	python := shellWord(nearest.program)
	return fmt.Errorf("%s, but %w; run `%s -m pip install 'pydantic>=2,<3'`, or if pip refuses, `%s -m venv %s && %s/bin/pip install pydantic && %s`",
		need, nearest, python, python, venv, venv, adopt)
}

func shellWord(word string) string {
	if regexp.MustCompile(`^[\w./@+-]+$`).MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// candidates returns the Pythons to try, in order. One that the user names is the only one.
func candidates() []string {
	if named := os.Getenv(pythonVariable); named != "" {
		if path, err := exec.LookPath(named); err == nil {
			named = path
		}
		return []string{named}
	}
	dirs := filepath.SplitList(os.Getenv("PATH"))
	if venv := os.Getenv(venvVariable); venv != "" {
		dirs = slices.Insert(dirs, 0, filepath.Join(venv, "bin"))
	}
	var programs []string
	for _, dir := range dirs {
		// A relative folder would be the workspace's.
		if filepath.IsAbs(dir) {
			programs = append(programs, pythonsIn(dir)...)
		}
	}
	return programs
}

// pythonsIn returns the distinct Pythons in a folder: the default one, and then the newest first.
func pythonsIn(dir string) []string {
	const oldest, newest = 12, 20
	names := []string{"python3", "python"}
	for minor := newest; minor >= oldest; minor-- {
		names = append(names, fmt.Sprintf("python3.%d", minor))
	}
	var programs []string
	var seen []os.FileInfo
	for _, name := range names {
		path := filepath.Join(dir, name)
		info, err := os.Stat(path)
		if err != nil || info.IsDir() || info.Mode()&0o111 == 0 {
			continue
		}
		if !slices.ContainsFunc(seen, func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
			seen = append(seen, info)
			programs = append(programs, path)
		}
	}
	return programs
}

// probe asks a Python about itself. It returns the interpreter's own path, which spares a version manager's shim a second run.
func probe(program string) (string, *unfitError) {
	ctx, cancel := context.WithTimeout(context.Background(), probePatience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, "-B", "-c", probeSource)
	cmd.WaitDelay = time.Second
	output, err := cmd.Output()
	if err != nil {
		return "", &unfitError{program: program, reason: fmt.Sprintf("does not start (%v)", err)}
	}
	// A sitecustomize module may have printed something first.
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	verdict, detail, _ := strings.Cut(lines[len(lines)-1], " ")
	switch verdict {
	case "fits":
		return detail, nil
	case "old":
		return "", &unfitError{program: program, reason: "is Python " + detail}
	case "pydantic":
		return "", &unfitError{program: program, reason: "has " + detail, lacksPydantic: true}
	}
	return "", &unfitError{program: program, reason: "is not a Python"}
}
