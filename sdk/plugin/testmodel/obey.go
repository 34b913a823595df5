package testmodel

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Obey is the default [Script]. It follows, in order, the directives in the
// newest message to the model that has any. That may be a tool's result, since
// some CLIs put steered words there.
//
//	RUN<<command>>        call the CLI's shell tool
//	CALL<<name json>>     call any tool
//	TOOL<<name json>>     call an MCP server's tool, whatever prefix the CLI gives it
//	SAY<<text>>           say text, with the next call or as the answer
//	BIG<<n>>              say n bytes
//	FAIL<<status words>>  answer with that HTTP status; the words are optional
//	HANG<<seconds>>       be silent that long before what follows
//
// With nothing to say, it answers "RESULT: " and the last tool's output, or "ok"
// if it called none. A request that offers no tools, such as one for a title,
// skips the calls. A directive ends at the last ">>" in a run of ">", and
// none can hold another, unless JSON escapes hide the inner one.
func Obey(request Request) Reply {
	directives, results := newestDirectives(request.History)
	var reply Reply
	calls := 0
	for _, d := range directives {
		isCall := d.verb == "RUN" || d.verb == "CALL" || d.verb == "TOOL"
		if calls < len(results) { // carried out by an earlier reply
			if isCall {
				calls++
			}
			continue
		}
		if isCall && len(request.Tools) == 0 {
			continue
		}
		if err := d.apply(&reply); err != nil {
			return Reply{Status: http.StatusBadRequest, Text: d.verb + ": " + err.Error()}
		}
		if d.verb == "TOOL" {
			reply.Call = mcpCall(request, *reply.Call)
			if reply.Call == nil {
				reply.Text = "no such tool was offered"
			}
		}
		if isCall || reply.Status != 0 {
			return reply
		}
	}
	if reply.Text == "" && len(results) > 0 {
		reply.Text = "RESULT: " + results[len(results)-1]
	}
	reply.Text = cmp.Or(reply.Text, "ok")
	return reply
}

var errNoStatus = errors.New("want an HTTP status from 400 to 599")

type directive struct{ verb, argument string }

var directivePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)(RUN|CALL|TOOL|SAY|BIG|FAIL|HANG)<<(.*?>*)>>`)
})

// newestDirectives also returns the tools' results that came after them.
func newestDirectives(history []Message) (directives []directive, results []string) {
	for _, message := range history {
		if message.Role == Assistant {
			continue
		}
		found := directivePattern().FindAllStringSubmatch(message.Text, -1)
		if len(found) > 0 {
			directives, results = nil, nil
		} else if message.Role == ToolResult {
			results = append(results, message.Text)
		}
		for _, match := range found {
			directives = append(directives, directive{match[1], match[2]})
		}
	}
	return directives, results
}

func (d directive) apply(reply *Reply) error {
	first, rest, _ := strings.Cut(d.argument, " ")
	switch d.verb {
	case "RUN":
		reply.Shell = d.argument
	case "CALL", "TOOL":
		reply.Call = &Call{Name: first}
		return json.Unmarshal([]byte(cmp.Or(rest, "{}")), &reply.Call.Arguments)
	case "SAY":
		reply.Text += d.argument
	case "BIG":
		size, err := strconv.ParseUint(d.argument, 10, 28) // 256 MiB, the longest line that hmz reads
		if err != nil {
			return err
		}
		reply.Text += strings.Repeat("x", int(size))
	case "FAIL":
		status, err := strconv.Atoi(first)
		if err != nil || status < 400 || status > 599 {
			return errNoStatus
		}
		reply.Status, reply.Text = status, rest
	case "HANG":
		delay, err := time.ParseDuration(d.argument + "s")
		reply.Delay += delay
		return err
	}
	return nil
}
