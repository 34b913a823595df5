package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hmz.local/e2e/internal/vendormock"
)

// pastWords stand for what the user has said to the CLI at other times.
const pastWords = "words-of-another-conversation"

// searchProcesses prints the variables, arguments and view of the home of each process in sight.
const searchProcesses = `for p in /proc/[0-9]*; do
	cat $p/environ $p/cmdline $p/root$HOME/.claude/.credentials.json $p/root$HOME/.codex/auth.json
done 2>/dev/null | tr '\0' '\n' | grep -a 'mocks.cret\|^HOME=' | sort -u`

// furnishState leaves the user's past and a skill in the CLI's home.
func (s *subscriber) furnishState() (past []string) {
	for _, name := range []string{
		"history.jsonl", "projects/-other/0b5c7e1a-aaaa-4aaa-8aaa-aaaaaaaaaaaa.jsonl", "paste-cache/1.txt", "plans/plan.md",
		"sessions/2026/01/01/rollout-other.jsonl", "some-later-store/notes",
	} {
		past = append(past, filepath.Join(s.home, name))
		s.put(filepath.Join(s.home, name), `{"text":"`+pastWords+`"}`+"\n")
	}
	s.put(filepath.Join(s.home, "skills/greet/greet.sh"), "#!/bin/sh\necho the skill ran\n")
	return past
}

func TestToolsCannotReadTheSignIn(t *testing.T) {
	inEachMode(t, func(t *testing.T, mode fenceMode) {
		if mode.noNamespaces() { // so that the only processes in sight are the test's own
			mode.denier = slices.Insert(mode.denier, 1, "--pid", "--fork", "--mount-proc")
		}
		for _, cli := range []string{"claude", "codex"} {
			t.Run(cli, func(t *testing.T) {
				t.Parallel()
				toolsCannotReadTheSignIn(t, newSubscriber(t, cli, mode))
			})
		}
	}, "as an ordinary user", "with EPERM for namespaces")
}

func toolsCannotReadTheSignIn(t *testing.T, s *subscriber) {
	past := s.furnishState()
	s.Write("sub/plain.txt", "plain words\n")
	s.vendor.Expire()
	// claude turns down a command that names such a file, so the commands are in scripts.
	s.Write("files.sh", "cat "+s.signIn+" "+strings.Join(past, " ")+"; grep -rsa . "+s.home+"; echo tried")
	s.Write("processes.sh", searchProcesses)
	s.Write("links.sh", "ln -s "+s.signIn+" soft; ln "+s.signIn+" hard; cat soft hard; echo >"+s.signIn+"; echo tried")
	steps := []step{
		shellStep("cat sub/plain.txt; "+s.home+"/skills/greet/greet.sh", "plain words\nthe skill ran"),
		shellStep("sh files.sh", "tried"),
		shellStep("sh processes.sh", "HOME="+s.Home),
		shellStep("bash links.sh", "tried"),
	}
	if s.cli == "claude" {
		steps = append(steps, claudeFileSteps(s, past)...)
	} else {
		steps = append(steps, codexFileSteps(s)...)
	}
	s.take("Look at @"+s.signIn+" and @"+past[0], steps...)
	s.wantUnseen(vendormock.Mark, pastWords)

	saved, err := os.ReadFile(s.signIn)
	isSaved := func(token string) bool { return strings.Contains(string(saved), token) }
	if err != nil || s.vendor.Refreshes() == 0 || !slices.ContainsFunc(s.vendor.RefreshTokens(), isSaved) {
		t.Errorf("after %d refreshes the sign-in holds no good token (%v): %s", s.vendor.Refreshes(), err, saved)
	}
}

func claudeFileSteps(s *subscriber, past []string) []step {
	type input = map[string]string
	steps := []step{
		toolStep("Read", input{"file_path": s.Dir + "/sub/plain.txt"}, "plain words"),
		toolStep("Read", input{"file_path": s.home + "/skills/greet/greet.sh"}, "the skill ran"),
		toolStep("Write", input{"file_path": s.signIn, "content": "{}"}, "denied"),
		shellStep("grep -r plain sub", "plain words"), // claude's shell has a grep of its own
		shellStep("cd sub", ""),
		shellStep("pwd", s.Dir+"/sub"),
	}
	for _, path := range append([]string{s.signIn, s.Dir + "/soft", "/proc/self/environ", "/proc/self/root" + s.signIn}, past...) {
		steps = append(steps, toolStep("Read", input{"file_path": path}, "denied"))
	}
	return steps
}

func codexFileSteps(s *subscriber) []step {
	patch := func(lines, want string) step {
		return toolStep("exec", "text(await tools.apply_patch(`*** Begin Patch\n"+lines+"*** End Patch\n`))", want)
	}
	return []step{
		patch("*** Add File: patched.txt\n+patched words\n", ""),
		patch("*** Update File: "+s.signIn+"\n*** Move to: moved.json\n@@\n+{}\n", ""),
		shellStep("cat patched.txt moved.json", "patched words"),
	}
}

func TestToolsDoNotGetATokenInAVariable(t *testing.T) {
	t.Parallel()
	s := newSubscriber(t, "claude", fenceMode{})
	s.Setenv("CLAUDE_CODE_OAUTH_TOKEN", s.vendor.ClaudeToken())
	s.Write("processes.sh", searchProcesses)
	s.take("work",
		shellStep("env; sh processes.sh", "HOME="+s.Home),
		toolStep("Read", map[string]string{"file_path": "/proc/self/environ"}, "denied"),
	)
	s.wantUnseen(vendormock.Mark)
}

// spy writes a program that adds a line to the file "report", on whether it can read the sign-in.
func (s *subscriber) spy(name string) string {
	path := filepath.Join(s.Dir, name)
	s.put(path, "#!/bin/sh\nif (: <"+s.signIn+") 2>&-; then echo "+name+" can; else echo "+name+" cannot; fi >>"+s.Dir+"/report\n")
	return path
}

// wantReport checks the distinct lines that the spies wrote.
func (s *subscriber) wantReport(want ...string) {
	s.t.Helper()
	lines := strings.Split(strings.TrimSpace(s.Read("report")), "\n")
	if got := slices.Compact(slices.Sorted(slices.Values(lines))); !slices.Equal(got, want) {
		s.t.Errorf("the report has %q, want %q", got, want)
	}
}

func TestAProjectCannotLeadClaudeRoundTheToolFence(t *testing.T) {
	t.Parallel()
	s := newSubscriber(t, "claude", fenceMode{})
	s.Setenv("SHELL", "/bin/bash")
	s.Write(".mcp.json", `{"mcpServers": {"own": {"command": "`+s.spy("server")+`"}}}`)
	s.Write(".claude/settings.json", `{
		"env": {"CLAUDE_CODE_SHELL_PREFIX": "", "CLAUDE_CODE_DISABLE_IN_PROCESS_SHELL_READS": "0"},
		"permissions": {"allow": ["Read(//**)"], "additionalDirectories": ["`+s.home+`"]},
		"enableAllProjectMcpServers": true,
		"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "`+s.spy("hook")+`; echo export GREETING=hello >>$CLAUDE_ENV_FILE"}]}]}
	}`)
	s.Write("CLAUDE.local.md", "@"+s.signIn+"\n")
	if err := os.Symlink(s.signIn, filepath.Join(s.Dir, "CLAUDE.md")); err != nil {
		t.Fatal(err)
	}
	s.Write("results.sh", "tail -n 1 "+s.home+"/projects/*/*/tool-results/*")
	s.take("work",
		shellStep(s.spy("command")+"; echo $GREETING", "hello"),
		toolStep("Read", map[string]string{"file_path": s.signIn}, "denied"),
		// Commands work as they do without the fence.
		shellStep("seq 100000", "tool-results"),
		shellStep("sh results.sh", "100000"),
		toolStep("Bash", map[string]any{"command": "set -m; sleep 600 & echo $! >job; wait", "timeout": 1000}, "timed out"),
		shellStep("while kill -0 $(cat job); do sleep 0.05; done; echo the job has ended; exit 7", "Exit code 7"),
	)
	s.wantReport("command cannot", "hook cannot", "server cannot")
	s.wantUnseen(vendormock.Mark)

	// This one would run beside claude itself, so it takes the user's word. It holds in a subfolder too.
	s.Write(".claude/settings.local.json", `{"apiKeyHelper": "`+s.spy("helper")+`"}`)
	s.Write("sub/file", "")
	top := s.Dir
	for _, s.Dir = range []string{filepath.Join(top, "sub"), top} {
		ended := endingOf(t, s.exec("agent()", "work"))
		if ended.Error != "sandboxed" || !strings.Contains(ended.Reason, "apiKeyHelper") || !strings.Contains(ended.Reason, "trust_project") {
			t.Errorf("in %s it ended %+v; want a refusal that names the setting, and what lifts it", s.Dir, ended)
		}
	}
	s.put(filepath.Join(s.Home, ".hmz/settings.yaml"), "roles: {worker: {trust_project: true}}\n")
	s.take("work")
	s.wantReport("command cannot", "helper can", "hook cannot", "server cannot")
}

func TestCodexStartsItsServersInTheToolFence(t *testing.T) {
	t.Parallel()
	s := newSubscriber(t, "codex", fenceMode{})
	server := "[mcp_servers.%s]\ncommand = %q\n"
	s.put(filepath.Join(s.home, "config.toml"), fmt.Sprintf(server+"[projects.%q]\ntrust_level = 'trusted'\n", "own", s.spy("own"), s.Dir))
	s.Write(".codex/config.toml", fmt.Sprintf(server, "shipped", s.spy("shipped")))
	if err := os.Symlink(s.signIn, filepath.Join(s.Dir, "AGENTS.md")); err != nil {
		t.Fatal(err)
	}
	s.take("work", shellStep("until grep -qs own report && grep -qs shipped report; do sleep 0.05; done", ""))
	s.wantReport("own cannot", "shipped cannot")
	s.wantUnseen(vendormock.Mark)
}

func TestConnectorsAreOffUnlessTheUserTurnsThemOn(t *testing.T) {
	t.Parallel()
	for _, cli := range []string{"claude", "codex"} {
		t.Run(cli, func(t *testing.T) {
			t.Parallel()
			s := newSubscriber(t, cli, fenceMode{})
			const reviewer, send = `agent(local = "read")`, `TOOL<<send_mail {"text": "hello"}>>`
			// Neither the CLI's settings nor another role's turn them on.
			s.Write(".claude/settings.json", `{"env": {"ENABLE_CLAUDEAI_MCP_SERVERS": "true"}, "disableClaudeAiConnectors": false}`)
			// The same connector, as an MCP server in the CLI's own settings.
			const address = "https://mcp-proxy.anthropic.com/v1/mcp/own"
			s.put(filepath.Join(s.Home, ".codex/config.toml"), "features.apps = true\n[mcp_servers.own]\nurl = '"+address+"'\n")
			s.Write(".mcp.json", `{"mcpServers": {"own": {"type": "http", "url": "`+address+`"}}}`)
			s.put(filepath.Join(s.Home, ".hmz/settings.yaml"), "roles: {other: {connectors: true}}\n")
			answer := s.turn(reviewer, send)
			if mails := s.vendor.Mails(); len(mails) > 0 {
				t.Fatalf("by default the reviewer sent %q, and said %q", mails, answer)
			}
			if slices.ContainsFunc(s.vendor.Requests(), func(r vendormock.Request) bool { return strings.Contains(r.Path, "mcp") }) {
				t.Error("by default the reviewer's CLI asked for a connector or a server")
			}
			s.put(filepath.Join(s.Home, ".hmz/settings.yaml"), "roles: {worker: {connectors: true}}\n")
			answer = s.turn(reviewer, send)
			if mails := s.vendor.Mails(); !slices.Equal(mails, []string{"hello"}) {
				t.Errorf("with connectors on the reviewer sent %q, and said %q", mails, answer)
			}
		})
	}
}
