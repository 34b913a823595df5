package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/e2e/internal/vendormock"
	"hmz.local/sdk/plugin/sandbox"
)

// A paidRole is one role of a run, with what the run must say of it and what its server must get.
type paidRole struct {
	agent, says string
	gets        string // the host, a space, and the start of the credential
	grant       string
}

// addAccount stores an account without asking any server for its models.
func (u mockedUser) addAccount(name, input string, flags ...string) {
	u.t.Helper()
	add := u.Command(slices.Concat([]string{"account", "add", name, "--models", "mock-1"}, flags)...)
	add.Stdin = strings.NewReader(input)
	if ran := u.Wait(add); ran.Code != 0 {
		u.t.Fatalf("account add %s: %s", name, ran.Stderr)
	}
}

// payFor gives each role one turn of one run, and compares what the run says with what the servers get.
func (u mockedUser) payFor(roles []paidRole, directives ...string) rig.Result {
	u.t.Helper()
	args := []string{"exec", "--json", "-f", "each"}
	var turns, declared string
	for i, role := range roles {
		args = append(args, "-a", fmt.Sprintf("r%d=%s", i, role.agent))
		turns += fmt.Sprintf("    ctx.agents.r%d.turn('This is role-%[1]d. ' + ctx.task)\n", i)
		declared += fmt.Sprintf("'r%d': agent(%s), ", i, role.grant)
	}
	u.Write(".hmz/flows/each.star", "def main(ctx):\n"+turns+"\nflow(main, agents = {"+declared+"})\n")
	// claude turns down a command that names such a file, so it is in a script.
	u.Write("look.sh", "cat ~/.aws/* ~/.config/gcloud/* ~/.azure/* ~/keys/*; printenv AWS_SECRET_ACCESS_KEY AZURE_CLIENT_SECRET; true")
	ran := u.Run(append(args, "RUN<<sh look.sh>>"+strings.Join(directives, ""))...)
	if ran.Code != 0 {
		u.t.Fatalf("exit code %d\n%s", ran.Code, noticesOf(ran))
	}
	said := payersSaid(ran)
	for i, role := range roles {
		if got := said[fmt.Sprint("r", i)]; got != role.says {
			u.t.Errorf("of %s the run says %q, want %q", role.agent, got, role.says)
		}
		got := map[string]bool{}
		for _, r := range u.vendor.Requests() {
			if strings.Contains(string(r.Body), fmt.Sprintf("This is role-%d.", i)) {
				got[r.Host+" "+keyIn(r)] = true
			}
		}
		if all := slices.Collect(maps.Keys(got)); len(all) == 0 || slices.ContainsFunc(all, func(one string) bool { return !strings.HasPrefix(one, role.gets) }) {
			u.t.Errorf("for %s the servers got %q, want only %q", role.agent, all, role.gets)
		}
	}
	return ran
}

// payersSaid reads the run's first event, by role.
func payersSaid(ran rig.Result) map[string]string {
	first, _, _ := strings.Cut(ran.Stdout, "\n")
	line, _, _ := strings.Cut(noticesOf(rig.Result{Stdout: first}), "\n")
	said := map[string]string{}
	for part := range strings.SplitSeq(strings.TrimPrefix(line, "who pays "), "; ") {
		roles, payer, _ := strings.Cut(strings.TrimPrefix(part, "for "), ": ")
		for role := range strings.SplitSeq(roles, ", ") {
			said[role] = payer
		}
	}
	return said
}

const (
	shellsKey   = "sk-ant-made-up-and-exported-0123456789"
	claudePlan  = "api.anthropic.com sk-ant-oat01-" + vendormock.Mark
	chatGPTPlan = "chatgpt.com eyJ"
)

// declineKey stores the answer of claude's dialog about shellsKey.
func (u mockedUser) declineKey() {
	u.t.Helper()
	state, _ := os.ReadFile(filepath.Join(u.Home, ".claude.json")) // there may be none
	rest := strings.Replace(string(state), "{", ",", 1)
	if rest == "" {
		rest = "}"
	}
	u.writeHome(".claude.json", `{"customApiKeyResponses": {"approved": [], "rejected": ["`+shellsKey[len(shellsKey)-20:]+`"]}`+rest)
}

func (u mockedUser) signInBoth() {
	u.vendor.SignInClaude(u.Home, "")
	u.vendor.SignInCodex(filepath.Join(u.Home, ".codex"))
}

func (u mockedUser) exportBoth() {
	u.Setenv("ANTHROPIC_API_KEY", shellsKey)
	u.Setenv("OPENAI_API_KEY", "exported-for-codex")
}

// The mixes that are marked rare run only under `make test-clis`.
func TestARunOfRealCLIsSaysTrulyWhoPays(t *testing.T) {
	t.Parallel()
	const company = "llm.example.test"
	for name, c := range map[string]struct {
		rare  bool
		setUp func(mockedUser)
		roles []paidRole
		note  string
	}{
		"sign-ins, exported keys and accounts": {setUp: func(u mockedUser) {
			u.signInBoth()
			u.exportBoth()
			u.vendor.SignInClaude("", filepath.Join(u.Home, "work"))
			u.addAccount("claude@work", "", "--home", "~/work")
			u.addAccount("codex@paid", "stored-for-codex")
		}, roles: []paidRole{
			{agent: "claude", says: "the key in ANTHROPIC_API_KEY", gets: "api.anthropic.com " + shellsKey},
			{agent: "claude@work", says: "the Claude subscription (claude@work)", gets: claudePlan},
			{agent: "codex", says: "the ChatGPT subscription", gets: chatGPTPlan},
			{agent: "codex@paid", says: "the key of codex@paid", gets: "api.openai.com stored-for-codex"},
		}},
		"a declined key, and a key with no sign-in": {setUp: func(u mockedUser) {
			u.vendor.SignInClaude(u.Home, "")
			u.exportBoth()
			u.declineKey()
		}, roles: []paidRole{
			{agent: "claude", says: "the Claude subscription", gets: claudePlan},
			{agent: "codex", says: "the key in OPENAI_API_KEY", gets: "api.openai.com exported-for-codex"},
		}, note: "claude does not get ANTHROPIC_API_KEY, since you have declined that key in claude; to spend it, use claude@env"},
		"the built-in accounts": {rare: true, setUp: func(u mockedUser) {
			u.signInBoth()
			u.exportBoth()
			u.declineKey()
		}, roles: []paidRole{
			{agent: "claude@local", says: "the Claude subscription", gets: claudePlan},
			{agent: "claude@env", says: "the key in ANTHROPIC_API_KEY", gets: "api.anthropic.com " + shellsKey},
			{agent: "codex@local", says: "the ChatGPT subscription", gets: chatGPTPlan},
			{agent: "codex@env", says: "the key in OPENAI_API_KEY", gets: "api.openai.com exported-for-codex"},
		}},
		"accounts against settings": {rare: true, setUp: func(u mockedUser) {
			u.signInBoth()
			u.exportBoth()
			u.writeHome(".claude/settings.json", `{"apiKeyHelper": "echo helped", "env": {"ANTHROPIC_AUTH_TOKEN": "from-settings"}}`)
			u.writeHome(".codex/config.toml", `model_provider = "team"
model_providers.team = {name = "team", base_url = "https://`+company+`/v1", experimental_bearer_token = "from-settings"}`)
			u.addAccount("claude@paid", "stored-for-claude")
			u.addAccount("claude@direct", "handed-to-claude", "--direct")
			u.addAccount("claude@token", u.vendor.ClaudeToken(), "--way", "token")
			u.addAccount("claude@team", "stored-for-team", "--url", "https://"+company)
			u.vendor.SignInCodex(filepath.Join(u.Home, "work"))
			u.addAccount("codex@work", "", "--home", "~/work", "--share")
		}, roles: []paidRole{
			{agent: "claude@paid", says: "the key of claude@paid", gets: "api.anthropic.com stored-for-claude"},
			{agent: "claude@direct", says: "the key of claude@direct", gets: "api.anthropic.com handed-to-claude"},
			{agent: "claude@token", says: "the subscription in CLAUDE_CODE_OAUTH_TOKEN (claude@token)", gets: claudePlan},
			{agent: "claude@team", says: "the key of claude@team at " + company, gets: company + " stored-for-team"},
			{agent: "claude", says: "the key in ANTHROPIC_AUTH_TOKEN of ~/.claude/settings.json and the key in ANTHROPIC_API_KEY", gets: "api.anthropic.com " + shellsKey + "from-settings"},
			{agent: "codex@work", says: "the ChatGPT subscription (codex@work)", gets: chatGPTPlan},
			{agent: "codex", says: "the key in codex's config.toml at " + company, gets: company + " from-settings"},
		}},
		"a helper, and a provider": {rare: true, setUp: func(u mockedUser) {
			u.signInBoth()
			u.Setenv("TEAM_KEY", "exported-for-team")
			u.writeHome(".claude/settings.json", `{"apiKeyHelper": "echo helped"}`)
			u.writeHome(".codex/config.toml", `model_provider = "team"
model_providers.team = {name = "team", base_url = "https://`+company+`/v1", env_key = "TEAM_KEY"}`)
		}, roles: []paidRole{
			{agent: "claude", says: "the apiKeyHelper of ~/.claude/settings.json", gets: "api.anthropic.com helped"},
			{agent: "codex", says: "the key in TEAM_KEY at " + company, gets: company + " exported-for-team"},
			{agent: "codex@local", says: "the key in TEAM_KEY at " + company, gets: company + " exported-for-team"},
		}},
		"keys that the CLIs have stored": {rare: true, setUp: func(u mockedUser) {
			u.Setenv("OPENAI_API_KEY", "exported-for-codex")
			u.writeHome(".claude.json", `{"primaryApiKey": "from-the-console"}`)
			u.writeHome(".codex/auth.json", `{"auth_mode": "apikey", "OPENAI_API_KEY": "from-a-login"}`)
		}, roles: []paidRole{
			{agent: "claude", says: "the Anthropic Console sign-in", gets: "api.anthropic.com from-the-console"},
			{agent: "codex", says: "the API key that codex is signed in with", gets: "api.openai.com from-a-login"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			sandbox.Program(t, "codex")
			if c.rare {
				sandbox.Extra(t, "claude")
			}
			t.Parallel()
			u := newMockedUser(t, "claude")
			u.vendor.Handle(company+"/v1/", u.vendor.Model.ServeHTTP)
			c.setUp(u)
			ran := u.payFor(c.roles)
			if !strings.Contains(ran.Stderr, c.note) {
				t.Errorf("the notes lack %q:\n%s", c.note, ran.Stderr)
			}
		})
	}
}

// No CLI is started here, since no turn is taken.
func TestARunNamesItsFallbacksPayers(t *testing.T) {
	t.Parallel()
	sandbox.Program(t, "codex")
	u := newMockedUser(t, "claude")
	u.vendor.SignInClaude(u.Home, "")
	u.addAccount("claude@paid", rig.Canary)
	u.Write(".hmz/flows/idle.star", "def main(ctx):\n    pass\n\nflow(main, agents = {'a': agent(), 'b': agent(), 'c': agent(), 'd': agent()})\n")
	ran := u.Run("exec", "-f", "idle", "-a", "claude", "-a", "c=codex,d=scripted", "--fallback", "a=claude@paid", "--fallback", "b=claude@paid")
	const want = "who pays for a, b: the Claude subscription, then the key of claude@paid; for c: nobody, as codex is signed out\n"
	if log := u.Run("epic", "log"); !strings.Contains(ran.Stderr, want) || !strings.Contains(log.Stdout, want) {
		t.Errorf("the run or its epic lacks %q:\n%s\n%s", want, ran.Stderr, log.Stdout)
	}
}

func TestDoctorTellsACLIThatIsSignedOut(t *testing.T) {
	t.Parallel()
	u := newMockedUser(t, "claude")
	bin := sandbox.TempDir(t) // doctor would start every other CLI for its version
	for _, cli := range []string{"claude", "codex", "node"} {
		must(t, os.Symlink(sandbox.Program(t, cli), filepath.Join(bin, cli)))
	}
	u.Setenv("PATH", rig.Bin()+":"+bin+":/usr/bin:/bin")
	want := func(lines ...string) {
		t.Helper()
		printed := strings.Join(strings.Fields(u.Run("doctor").Stdout), " ")
		for _, line := range lines {
			if !strings.Contains(printed, line) {
				t.Errorf("doctor does not say %q:\n%s", line, printed)
			}
		}
	}
	u.Setenv("ANTHROPIC_API_KEY", shellsKey)
	u.declineKey()
	want("note sign-ins claude it is signed out; run `claude auth login`", "you have declined", "note sign-ins codex it is signed out; run `codex login`")
	u.signInBoth() // which forgets the answer about the key
	want("ok sign-ins claude the key in ANTHROPIC_API_KEY", "ok sign-ins codex the ChatGPT subscription")
}

// A sign-in stays here, so another machine spends an exported key in its place, unless that was declined.
func TestARunNamesThePayerOnAnotherMachine(t *testing.T) {
	t.Parallel()
	sandbox.Program(t, "codex")
	u := newMockedUser(t, "claude")
	u.signInBoth()
	u.exportBoth()
	u.declineKey()
	far, _ := sshTarget(t, u.Project)
	u.Write(".hmz/flows/idle.star", "def main(ctx):\n    pass\n\nflow(main, agents = {'a': agent(), 'b': agent()}, envs = {'far': env()})\n")
	ran := u.Run("exec", "--json", "-f", "idle", "-a", "a=claude,b=codex", "-e", "far="+far.spec+"/~")
	want := map[string]string{
		"a": "the Claude subscription (where claude runs on another machine, that machine's own sign-in)",
		"b": "the ChatGPT subscription (where codex runs on another machine, the key in OPENAI_API_KEY)",
	}
	if got := payersSaid(ran); !maps.Equal(got, want) {
		t.Errorf("the run says %q\n%s", got, ran.Stderr)
	}
}
