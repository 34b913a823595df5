package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

const longLineFlow = `"""Returns the length of a command's output, or of an answer."""

def main(ctx):
    if ctx.params.command:
        ctx.agents.agent.turn("1")
        text = ctx.workspace.exec(["cat", ctx.task]).stdout
    else:
        text = ctx.agents.agent.turn("say " + ctx.task).text
    ctx.workspace.exec(["sleep", "1"])  # so that the peaks can be read before the processes end
    return len(text)

flow(main, agents = {"agent": agent()}, params = {"command": param.bool(False)})
`

const (
	longLineMiB = 64
	// A command's output is kept whole up to this size.
	longOutputMiB = 16
	// The line is made of this text. Much of it must be escaped in JSON, and one in every MiB is followed by a secret.
	lineText   = "\tif err := store.Put(ctx, \"größe\", n<<2); err != nil {\n\t\treturn fmt.Errorf(\"cannot store the size of the item: %w\", err)\n\t}\n"
	lineSecret = "made-up-Zq81mmXw04kkPd93vB7a"
)

func init() { measurements["line"] = longLine }

// longLine measures how far one long text raises the peaks of hmz and of its adapter. The two are added, though they do not coincide.
func longLine(l *lab) (figures []figure, err error) {
	if err := writeFile(l.path("work/.hmz/flows/long_line.star"), longLineFlow); err != nil {
		return nil, err
	}
	short, err := linePeaks(l, "", "--json")
	if err != nil {
		return nil, err
	}
	for _, way := range []struct {
		name  string
		mib   int
		flags []string
	}{
		{"a CLI's line", longLineMiB, nil},
		{"a CLI's line, --json", longLineMiB, []string{"--json"}},
		{"a command's output", longOutputMiB, []string{"-p", "command=true"}},
	} {
		mebibyte := strings.Repeat(lineText, (1<<20-len(lineSecret))/len(lineText)) + lineSecret
		text := strings.Repeat(mebibyte, way.mib)
		long, err := linePeaks(l, text, way.flags...)
		if err != nil {
			return nil, err
		}
		hmz, adapter := long.hmz-short.hmz, max(0, long.adapter-short.adapter)
		name := fmt.Sprintf("memory for %s (hmz %.0f MiB, adapter %.0f)", way.name, hmz, adapter)
		size := float64(len(text)) / (1 << 20)
		if way.mib == longLineMiB {
			size = float64(quotedSize(text)) / (1 << 20)
		}
		figures = append(figures, figure{name: name, unit: "MiB", value: hmz + adapter, baseline: size, against: "its size", target: 4})
	}
	return figures, nil
}

// quotedSize returns the length of text in a JSON string, if it has no control characters but tabs and newlines.
func quotedSize(text string) int {
	return len(text) + strings.Count(text, "\t") + strings.Count(text, "\n") + strings.Count(text, `"`)
}

// linePeaks runs the flow on a text. It checks that the flow got all of it, and that the journal has it with no secret.
func linePeaks(l *lab, text string, flags ...string) (peaks, error) {
	text += "."
	if err := writeFile(l.path("work/build/text"), text); err != nil { // git ignores that folder
		return peaks{}, err
	}
	cmd := l.command(filepath.Join(l.bin, "hmz"), append(append([]string{"exec", "-f", "long_line", "-a", "claude"}, flags...), "build/text")...)
	cmd.Env = append(cmd.Env, "DEPLOY_TOKEN="+lineSecret)
	cmd.Stdout = io.Discard
	peak, err := peakMemory(cmd)
	if err != nil {
		return peak, fmt.Errorf("%.2000w", err)
	}
	epics, _ := filepath.Glob(l.path("home/.hmz/epics/*/*/epic.jsonl")) // the pattern is sound
	dir := filepath.Dir(epics[len(epics)-1])
	record, _ := os.ReadFile(filepath.Join(dir, "epic.jsonl")) // the checks below fail without these
	journal, _ := os.ReadFile(filepath.Join(dir, "resume.jsonl"))
	if !bytes.Contains(record, fmt.Appendf(nil, `"value":%d}`, len(text))) || len(journal) < len(text) || bytes.Contains(journal, []byte(lineSecret)) {
		return peak, fmt.Errorf("the run in %s lacks the text, or holds its secret", dir)
	}
	return peak, nil
}
