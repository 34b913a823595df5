package main

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"hmz.local/sdk/plugin/testmodel"
)

func init() {
	measurements["claude"] = realClaude
	offlineJobs["claude"] = timeRealClaude
	measurements["stream"] = streamMemory
}

const toolsVar = "HMZ_TEST_TOOLS"

// keyed gives a command a made-up key for the model at url.
func keyed(cmd *exec.Cmd, url string) *exec.Cmd {
	cmd.Env = append(cmd.Env, "ANTHROPIC_BASE_URL="+url, "ANTHROPIC_API_KEY=sk-made-up-0123456789")
	return cmd
}

func (l *lab) gated(prompt string, flags ...string) *exec.Cmd {
	args := append([]string{"exec", "-f", "one_turn", "-a", "claude@env"}, flags...)
	return l.command(filepath.Join(l.bin, "hmz"), append(args, prompt)...)
}

// withRealClaude runs one of the [offlineJobs], and tells it where the real CLIs are.
func (l *lab) withRealClaude(job string) ([]float64, error) {
	tools, err := filepath.Abs(cmp.Or(os.Getenv(toolsVar), ".tools"))
	if err != nil {
		return nil, err
	}
	if _, err := exec.LookPath(filepath.Join(tools, "bin", "claude")); err != nil {
		return nil, fmt.Errorf("%w; run `make tools`", err)
	}
	return l.offline(job, toolsVar+"="+tools)
}

// onModel has a command of such a job use real claude, and the model at url.
func onModel(cmd *exec.Cmd, url string) *exec.Cmd {
	bin := filepath.Join(os.Getenv(toolsVar), "bin")
	cmd.Env = append(cmd.Env, "PATH="+bin+":/usr/bin:/bin", "IS_SANDBOX=1") // which lets root skip approvals
	return keyed(cmd, url)
}

// bareClaude returns one call of real claude, without hmz.
func (l *lab) bareClaude(prompt string) *exec.Cmd {
	return l.command(filepath.Join(os.Getenv(toolsVar), "bin", "claude"), "--print", "--permission-mode=bypassPermissions", prompt)
}

// realClaude measures what all of hmz, with fence and gateway, adds to the CLI that people use.
func realClaude(l *lab) ([]figure, error) {
	ms, err := l.withRealClaude("claude")
	if err != nil {
		return nil, err
	}
	return []figure{{name: "real claude, fence and gateway", unit: "ms", value: ms[0], baseline: ms[1], against: "bare claude", target: 1.15}}, nil
}

func timeRealClaude(l *lab) ([]float64, error) {
	model, err := testmodel.Start()
	if err != nil {
		return nil, err
	}
	defer model.Close()
	const prompt = "RUN<<echo $((6*7))>>"
	turn := func(cmd *exec.Cmd) error {
		output, err := onModel(cmd, model.URL).Output()
		if err == nil && !strings.Contains(string(output), "RESULT: 42") {
			err = fmt.Errorf("it answered %q", output)
		}
		return explain(cmd, err)
	}
	return medians(21,
		func() error { return turn(l.gated(prompt)) },
		func() error { return turn(l.bareClaude(prompt)) },
	)
}

// streamMemory shows whether the gateway grows with the length of one answer.
func streamMemory(l *lab) ([]figure, error) {
	model := httptest.NewServer(http.HandlerFunc(longStream))
	defer model.Close()
	short, err := peakMemory(keyed(l.gated("drain 32", "--no-fence"), model.URL))
	if err != nil {
		return nil, err
	}
	long, err := peakMemory(keyed(l.gated("drain 1024", "--no-fence"), model.URL))
	if err != nil {
		return nil, err
	}
	return []figure{{name: "peak of hmz, a stream of 1 GiB", unit: "MiB", value: long.hmz, baseline: short.hmz, against: "32 MiB", target: 1.2}}, nil
}

// longStream sends half of an answer as small events, and half as a single one.
func longStream(w http.ResponseWriter, r *http.Request) {
	const opening = `data: {"type":"content_block_delta","delta":{"type":"text_delta","text":"`
	const closing = "\"}}\n\n"
	mib, _ := strconv.Atoi(r.URL.Query().Get("mib"))
	send := func(text string, mib int) {
		block := []byte(strings.Repeat(text, 1<<20/len(text)+1))
		for range mib {
			_, _ = w.Write(block) // drain reports a short answer
		}
	}
	send(opening+"a few words"+closing, mib/2)
	_, _ = io.WriteString(w, opening)
	send("word ", mib/2)
	_, _ = io.WriteString(w, closing+`data: {"type":"message_delta","usage":{"output_tokens":1}}`+"\n\n")
}
