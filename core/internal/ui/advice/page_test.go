package advice_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/ui/advice"
	commands "hmz.local/core/internal/ui/cli"
)

func TestForPage(t *testing.T) {
	_, badParam := spec.ParseParams([]string{"a=1", "a=2"})
	for message, want := range map[string]string{
		"role a has no agent: add -a a=CLI, or -a CLI for every role; `hmz plugin list` shows the CLIs": "role a has no agent; choose its CLI under Agents; `hmz plugin list` shows the CLIs",
		"f needs one: add -b duration=1h or -b output_tokens=200k\nf needs it; add -p n=<int>":          "f needs one; set a limit under Budget\nf needs it; fill it in under Params",
		"u refused the key (401); give another with `hmz account update c@n --key`":                     "u refused the key (401); edit the account to give it another",
		"flow f pushes; if you trust it to, add --allow push":                                           "flow f pushes; if you trust it to, tick its box to allow it",
		"the check `mvn -p a=b` fails. Mend that and run hmz exec --resume.":                            "the check `mvn -p a=b` fails. Mend that and resume.",
		badParam.Error(): `param "a=2": a is set twice; keep one`,
	} {
		if got := advice.ForPage(message); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestForPageKeepsOthersText(t *testing.T) {
	for _, text := range []string{
		"run_args: hmz sets --rm itself; leave out --rm",
		"the build failed; try cargo test -p name=core, or add --branch main",
		"the reviewer said: the tool lacks --resume; add -p and --allow to its parser",
		`"--no-fence" cannot name a branch`,
	} {
		if got := advice.ForPage(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

// beyondTheWeb lists the sources whose messages no page can cause or show.
var beyondTheWeb = regexp.MustCompile(`_test\.|/testdata/|/ui/(advice|tui|mcp|web/server\.go)|/self/|/run/(gc|standalone|phone/setup|doctor)|` +
	`/machine/(link|mirror|fence/apparmor)/|/flow/(flowtest|flowverse/(install|starter))|/envtest/`)

// needsAFlag lists the starts of messages that answer a flag which the web never gives, or that are part of a longer one.
var needsAFlag = []string{
	"--no-branch cannot go with", "give --pr or --no-pr", "--fallback ", "--env-file: ", "--human phone: ", "--at ", "--context ",
	"cannot write --result", "only hmz starts this", "give --way or --recipe", "write --set ", "--set x: x", "x sets no such variable",
	"the run finished ", "step x cannot be redone", "a flow in x starts again", // --redo
	"--allow x",      // see TestForPage
	"--why=running ", // an option of systemd-inhibit
}

var (
	formatVerb    = regexp.MustCompile(`%[.\d\[\]]*[a-z]`)
	starlarkText  = regexp.MustCompile(`(?s)""".*?"""|"(?:[^"\\\n]|\\.)*"`)
	shellScript   = regexp.MustCompile(`"\$|_git `)
	othersCommand = regexp.MustCompile("\\b(git|gh|docker|container|mkdir|ulimit) [^;`]*")
)

// TestNoFlagReachesAPage rewords every message in the source, and looks for the flags of every command.
func TestNoFlagReachesAPage(t *testing.T) {
	flag := regexp.MustCompile("(^|[\\s`(])(" + strings.Join(flagsOf(commands.Tree()), "|") + ")($|[^\\w-])")
	reworded := 0
	for file, messages := range messagesUnder(t, "../../../internal") {
		for _, message := range messages {
			message = formatVerb.ReplaceAllString(message, "x")
			opens := func(start string) bool { return strings.HasPrefix(message, start) }
			if !strings.Contains(message, " ") || shellScript.MatchString(message) || slices.ContainsFunc(needsAFlag, opens) {
				continue
			}
			shown := advice.ForPage(message)
			if flag.MatchString(othersCommand.ReplaceAllString(shown, "")) {
				t.Errorf("%s: a page would show a flag in %q; add its phrase to pagePhrases", file, shown)
			}
			if shown != message {
				reworded++
				t.Log(shown)
			}
		}
	}
	if reworded < 70 {
		t.Errorf("only %d messages were reworded; is the source still found?", reworded)
	}
}

func flagsOf(command *cli.Command) (flags []string) {
	for _, flag := range command.VisibleFlags() {
		for _, name := range flag.Names() {
			flags = append(flags, "--"[:min(len(name), 2)]+name)
		}
	}
	for _, sub := range command.VisibleCommands() {
		flags = append(flags, flagsOf(sub)...)
	}
	return flags
}

// messagesUnder returns the strings of the Go files and the shipped flows, by file.
func messagesUnder(t *testing.T, dir string) map[string][]string {
	messages := map[string][]string{}
	err := filepath.WalkDir(dir, func(file string, _ fs.DirEntry, err error) error {
		switch {
		case err != nil || beyondTheWeb.MatchString(file):
		case strings.Contains(file, "/ui/cli/"):
			// The web runs the commands of accounts and runtimes, and shows all but their help.
			if name := filepath.Base(file); strings.HasPrefix(name, "account") || name == "runtime.go" {
				messages[file] = slices.DeleteFunc(goStrings(t, file), func(text string) bool { return strings.Contains(text, "hmz account add CLI@") })
			}
		case strings.HasSuffix(file, ".go"):
			messages[file] = goStrings(t, file)
		case strings.HasSuffix(file, ".star"):
			var source []byte
			source, err = os.ReadFile(file)
			for _, text := range starlarkText.FindAllString(string(source), -1) {
				messages[file] = append(messages[file], strings.Trim(text, `"`))
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return messages
}

// goStrings returns a file's strings, but for a command's help. A sum is one string, with x for what is not a literal.
func goStrings(t *testing.T, file string) (found []string) {
	tree, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	ast.Inspect(tree, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.KeyValueExpr:
			key, _ := node.Key.(*ast.Ident)
			return key == nil || !slices.Contains([]string{"Usage", "UsageText", "Description"}, key.Name)
		case *ast.CallExpr:
			called, _ := node.Fun.(*ast.Ident)
			method, _ := node.Fun.(*ast.SelectorExpr)
			if method != nil && method.Sel.Name == "group" {
				return false
			}
			return called == nil || called.Name != "toggle"
		case *ast.BasicLit, *ast.BinaryExpr:
			text, whole := spell(node)
			found = append(found, text)
			return !whole
		}
		return true
	})
	return found
}

// spell returns the text of a sum of strings, and whether it has no call that may hold more.
func spell(node ast.Node) (text string, whole bool) {
	switch node := node.(type) {
	case *ast.BasicLit:
		text, _ = strconv.Unquote(node.Value) // a number has no text
		return text, true
	case *ast.BinaryExpr:
		left, wholeLeft := spell(node.X)
		right, wholeRight := spell(node.Y)
		return left + right, wholeLeft && wholeRight
	case *ast.Ident, *ast.SelectorExpr:
		return "x", true
	}
	return "x", false
}
