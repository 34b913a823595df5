package crash

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/getsentry/sentry-go"
)

const maxFrames = 100

// classes are the runtime's own words for a panic, less the values that follow them.
var classes = []string{
	"runtime error: invalid memory address or nil pointer dereference",
	"runtime error: index out of range", "runtime error: slice bounds out of range",
	"runtime error: integer divide by zero", "runtime error: makeslice", "interface conversion",
	"assignment to entry in nil map", "send on closed channel", "close of closed channel", "close of nil channel",
	"sync: negative WaitGroup counter",
}

// parsePanic takes the first goroutine's functions from what the runtime prints
// as a program dies. The runtime indents every later line of a panic's message,
// so no message can pass for a stack.
func parsePanic(text string) fault {
	if strings.HasPrefix(text, "SIGQUIT") { // somebody asked for the stacks
		return fault{}
	}
	f := fault{class: "other"}
	for _, class := range classes {
		if strings.HasPrefix(text, "panic: "+class) {
			f.class = class
		}
	}
	_, stack, _ := strings.Cut("\n"+text, "\ngoroutine ")
	stack, _, _ = strings.Cut(stack, "\n\n")
	lines := strings.Split(stack, "\n")
	for i := 2; i < len(lines) && len(f.frames) < maxFrames; i++ {
		if frame, ok := parseFrame(lines[i-1], lines[i]); ok {
			f.frames = append(f.frames, frame)
		}
	}
	slices.Reverse(f.frames) // Sentry wants the outermost first
	return f
}

// parseFrame reads "pkg.Func(arguments)" and "\t/folder/file.go:12 +0x1d". It
// drops the arguments, and the folder, which is the builder's.
func parseFrame(call, position string) (frame sentry.Frame, ok bool) {
	arguments, colon := strings.LastIndex(call, "("), strings.LastIndex(position, ":")
	if arguments < 0 || colon < 0 || !strings.HasSuffix(call, ")") || !strings.HasPrefix(position, "\t") {
		return frame, false
	}
	number, _, _ := strings.Cut(position[colon+1:], " ")
	line, err := strconv.Atoi(number)
	frame = sentry.Frame{Function: call[:arguments], Filename: path.Base(position[1:colon]), Lineno: line}
	frame.InApp = strings.HasPrefix(frame.Function, "hmz.local/")
	return frame, err == nil && !strings.ContainsAny(frame.Function+frame.Filename, " \t")
}
