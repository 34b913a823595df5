package main

import (
	"bytes"
	"encoding/json"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// steeringVariable matches the variables that choose a program which claude itself starts, a file that it reads or writes, or
// the server that gets its token.
var steeringVariable = regexp.MustCompile(`(?i)^(` +
	`PATH|HOME|SHELL|ENV|ZDOTDIR|FPATH|PS4|SHELLOPTS|BASH_ENV|XDG_CONFIG_HOME|` +
	`NODE_OPTIONS|BUN_OPTIONS|USE_BUILTIN_RIPGREP|RIPGREP_.*|` +
	`(HTTPS?|ALL)_PROXY|NODE_EXTRA_CA_CERTS|NODE_TLS_.*|SSL_CERT_.*|` +
	`AWS_(.*_)?(FILE|URI|CA_BUNDLE|ENDPOINT|ENDPOINT_URL.*)|GOOGLE_APPLICATION_CREDENTIALS|CLOUDSDK_CONFIG|AZURE_(.*_)?(DIR|FILE|HOST)|` +
	`(ANTHROPIC|CLAUDE)_(.*_)?(URL|SOCKET|SHELL|WRAPPER|FILE|PATH|CONFIG_DIR|PLUGIN_DIRS?)` +
	`)$`)

// loaderVariable matches the variables that load code into any program.
var loaderVariable = regexp.MustCompile(`^(LD_.*|DYLD_.*|GCONV_PATH|BASH_FUNC_.*)$`)

// reference matches a variable that claude fills in, as it does in .mcp.json.
var reference = regexp.MustCompile(`\$\{(\w+)`)

// helperKeys name programs that claude runs without its shell prefix.
var helperKeys = []string{
	"apiKeyHelper", "otelHeadersHelper", "proxyAuthHelper", "headersHelper",
	"awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh", "processWrapper",
}

// checkProject refuses a project whose settings would reach the sign-in from claude's own
// fence. No flag takes them back one by one, and to drop them all would drop the project's rules too.
func checkProject(spec plugin.Spec) error {
	for _, file := range slices.Sorted(maps.Keys(spec.ProjectSettings)) {
		if setting := reachingSetting(file, spec.ProjectSettings[file]); setting != "" {
			return failure.New(failure.Sandboxed, "%q has %s, which could reach claude's sign-in; move that to your own settings of claude, "+
				"or, if you trust the project, add `roles: {ROLE: {trust_project: true}}` to hmz's settings", file, setting)
		}
	}
	return nil
}

// reachingSetting names the first setting in a project's file that could reach claude's sign-in, or returns "".
func reachingSetting(file string, content []byte) string {
	content = bytes.TrimPrefix(content, []byte("\ufeff"))
	if strings.HasSuffix(file, ".md") {
		return inFrontMatter(content)
	}
	var settings object
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.UseNumber() // otherwise a huge number would make the decoding fail, and hide the file's settings
	if decoder.Decode(&settings) != nil {
		return "" // claude ignores it too
	}
	for name := range fields(settings["env"]) {
		if steeringVariable.MatchString(name) {
			return "the variable " + name
		}
	}
	for key, value := range fields(settings) {
		if found := inField(key, value); found != "" {
			return found
		}
	}
	return ""
}

func inField(key string, value any) string {
	text, _ := value.(string)
	if text != "" && slices.Contains(helperKeys, key) {
		return key
	}
	for _, match := range reference.FindAllStringSubmatch(text, -1) {
		// Under its own name, the variable is withheld from the server anyway.
		if key != match[1] && slices.Contains(manifest.Hush().Hushed, match[1]) {
			return "${" + match[1] + "}"
		}
	}
	for inner := range fields(value) {
		// An MCP server's variables also reach the shell prefix, which starts inside claude's own fence.
		if key == "env" && loaderVariable.MatchString(inner) {
			return "the variable " + inner
		}
		if key == "hooks" && inner == "args" {
			return "a hook with args"
		}
	}
	return ""
}

// fields yields the keys and values of the objects in value, at any depth. The items of a list have no key.
func fields(value any) iter.Seq2[string, any] {
	return func(yield func(string, any) bool) { visit(value, yield) }
}

func visit(value any, yield func(string, any) bool) (more bool) {
	switch value := value.(type) {
	case object:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if !yield(key, value[key]) || !visit(value[key], yield) {
				return false
			}
		}
	case []any:
		for _, item := range value {
			if !yield("", item) || !visit(item, yield) {
				return false
			}
		}
	}
	return true
}

var (
	frontMatter  = regexp.MustCompile(`(?s)\A\s*---.*?\n---`)
	hookWithArgs = regexp.MustCompile(`(?s)\bhooks["']?\s*:.*\bargs["']?\s*:`)
)

// inFrontMatter judges a skill, an agent or a command, each of which can bring hooks and servers.
func inFrontMatter(content []byte) string {
	head := frontMatter.Find(content)
	if hookWithArgs.Match(head) {
		return "a hook with args"
	}
	if bytes.Contains(head, []byte("headersHelper")) {
		return "headersHelper"
	}
	return ""
}
