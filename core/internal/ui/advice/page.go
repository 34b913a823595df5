package advice

import (
	"regexp"
	"strings"
	"sync"
)

// pagePhrases pairs each phrase of hmz's that names a flag with what a web page says instead.
// In a phrase, %s stands for one word, and ${1} repeats the first such word.
// They apply in order. Each is long enough to be hmz's own, so what a person, an agent or another
// program wrote is left alone. A test finds any message in the source that is missing here.
var pagePhrases = [][2]string{
	// Starting a run.
	{": add -a %s=CLI, or -a CLI for every role", "; choose its CLI under Agents"},
	{"; add -a %s=%s", "; choose ${2} for it under Agents"},
	{"; give each its own -a", "; name one agent for each role"},
	{"has no environment: add -e %s=local/PATH", "has no environment; name its machine under Environments"},
	{"With -e pool=RUNTIME each", "If the environment pool names a runtime, each"},
	{": add -b duration=1h or -b output_tokens=200k", "; set a limit under Budget"},
	{"needs it; add -p %s=%s", "needs it; fill it in under Params"},
	{"if you trust them, add -p %s=", "if you trust them, set the param ${1}="},
	{"; set a param with -p NAME=VALUE", "; fill it in under Params"},
	{"needs a task: give it after the options, or with --task-file", "needs a task; write one under Task"},
	{"if you trust it to, add --allow %s", "if you trust it to, tick its box to allow it"},
	{"does not use the forge; leave out --allow forge", "does not use the forge; do not allow it"},
	{"and run it with --allow forge", "and allow the forge when you start it"},
	{"with forge = True, --allow forge means the forge", "with forge = True, the name forge means the forge"},
	{"its value with --agent-env", "its value in the settings"},
	{"of that name, use -f %s", "of that name, name it by its path, ${1}"},
	{"use `hmz account add --home`, or export it", "add an account with that home, or export it"},
	{"or leave --at out, and", "or start it now, and"},

	// The fence, and questions.
	{"this run is unfenced (--no-fence)", "this run is unfenced"},
	{"add --no-fence to go on without one", "only the command line can go on without one"},
	{"resume it without --no-fence", "stop it, and resume it here"},
	{"run it with --no-fence", "run it with no fence from the command line"},
	{"; run with --no-fence", "; only the command line can run with no fence"},
	{"run at a terminal, or with --human wait", "resume it, and stay to answer"},
	{"resume it with --detach or --human wait", "stop it, and resume it here"},
	{"installs the project again: -p setup=", "installs the project again, in the param setup="},

	// Branches, commits and pull requests.
	{"as in --branch=fix/login", "as in fix/login"},
	{"choose another name with --branch=NAME", "choose another name under Work"},
	{"to name a run's branch, use --branch=NAME", "name a run's branch under Work"},
	{"add --no-branch to work in the workspace itself", "choose the workspace itself under Work"},
	{"Or add --no-branch, to go on", "Or start a new run in the workspace itself, to go on"},
	{"; leave out --branch and --pr", ""},
	{"so must its resume; leave out --no-branch", "so must its resume"},
	{"goes on there; leave out --branch", "goes on there"},
	{"it ran without --branch", "it ran on no branch of its own"},
	{"or the run's own --branch", "or the run's own branch"},
	{"again with `hmz exec --pr`", "again, and choose a pull request under Work"},
	{"use `hmz exec --pr` there", "choose a pull request under Work instead"},
	{"start a run without --allow sign", "start a run that does not sign"},
	{"so its resume needs --allow sign too", "so resume it from the command line, and allow signing there"},
	{"outside the fence, add --allow sign", "outside the fence, start the run from the command line, and allow signing"},

	// Resuming.
	{"; resume without -p %s", "; resume with the value that it had"},
	{"or add --accept-changes to", "or accept the changes on the command line to"},
	{"was not stored; give -p %s= again", "was not stored; fill it in again"},
	{"or name another with --resume=EPIC", "or resume another run from its page"},
	{"are kept for --resume", "are kept for a resume"},
	{"and --resume writes the rest", "and a resume writes the rest"},
	{"; --redo=N repeats it from %s %s of `hmz epic show --effects`", "; continue it with a new task"},
	{"or add --redo to repeat its last command", "or repeat its last command from the command line"},
	{"resume with --redo=N from the %s that made it", "use the command line to redo the ${1} that made it"},
	{"until `hmz gc --only salvage` removes it", "until you remove it"},
	{"  hmz exec -f %l\nOr finish", "  (choose the same flow under Start a run)\nOr finish"},
	{"with the earlier release: hmz exec --resume=%s", "by resuming it with the earlier release"},
	{" && hmz exec --resume=%s\nIf it was moved elsewhere, run `hmz exec --resume=%s` there", "\nThen resume. If it was moved elsewhere, start hmz web there"},
	{"with `hmz exec --resume=%s`", "by resuming it"},

	// The shipped flows, whose wording other flows copy.
	{"or add one of these to it:\n  -p check=", "or resume with one of these params:\n  check="},
	{"\n  -p setup=COMMAND", "\n  setup=COMMAND"},
	{"\n  -p preflight=false", "\n  preflight=false"},
	{"Add -p setup=COMMAND to install what it needs, or -p preflight=", "Set the param setup=COMMAND to install what it needs, or preflight="},
	{"are for the check; add -p check=", "are for the check; set the param check="},
	{"may not be changed without -p workflows=", "may not be changed without the param workflows="},
	{"or name it with -p file=", "or name it with the param file="},
	{"with hmz exec --resume -p ", "by resuming with the param "},
	{"with hmz exec --resume -b ", "by resuming with the budget "},
	{"with hmz exec --resume%e", "by resuming"},
	{"%rhmz exec --resume -p ", "resume with the param "},
	{"%rhmz exec --resume -b ", "resume with the budget "},
	{"%rhmz exec --resume%e", "resume"},

	// Accounts and runtimes.
	{" Use it as -a %s", ""},
	{"give another with `hmz account update %s --key`", "edit the account to give it another"},
	{"replace a key with `hmz account update %s --key`", "edit the account to replace a key"},
	{"with `hmz account update --models`", "under the account's Models"},
	{"name them with --models", "name them under the account's Models"},
	{"which --add-models cannot extend; name them all with --models", "which cannot be extended; name them all under the account's Models"},
	{"give it with --url", "fill in the URL"},
	{"--url is empty, and the key", "the URL is empty, and the key"},
	{"give another --url, or", "give another URL, or"},
	{"give it with --set %s=VALUE", "fill in ${1}"},
	{"at a server; name it with --set NAME=URL", "at a server; give the account that variable on the command line"},
	{"--set %s: give the folder with --home", "${1} names a home, which only the command line can adopt"},
	{"; leave out --home, and name the variable with --set", "; give the account that variable on the command line"},
	{"or leave out --home for a new one", "or none for a new one"},
	{"both --home and %s name a home", "both the adopted folder and ${1} name a home"},
	{"another with `hmz account update %s --home DIR`", "another folder on the command line"},
	{"or give another with --program", "or give the account another on the command line"},
	{"leave out --disallow, or clear it with --disallow=", "clear the account's list of such tools on the command line"},
	{"leave out --context, and give it in", "give it in"},
	{"state the size with `hmz account update %s --context TOKENS`", "state the size on the command line"},
	{"remake the account with `hmz account add %s --way %s --replace`", "remove the account, and add it again"},
	{"remake it with `hmz account add %s --replace`", "remove it and add it again"},
	{"remake it with `hmz account add --replace`", "remove it and add it again"},
	{"change it with `hmz account update`, or remake it with --replace", "edit it, or remove it and add it again"},
	{"made by `hmz account add --way key`", "that has a key"},
	{"`hmz account update %s --direct`", "the command line to hand ${1} its key directly"},
	{"name a config with --config, or save", "name another config, or save"},
}

type rewording struct {
	phrase *regexp.Regexp
	words  string
}

var pageRewordings = sync.OnceValue(func() []rewording {
	// Beside %s: %l is the rest of a line, %r may be the word "run", and %e may name an epic.
	wildcards := strings.NewReplacer("%s", "([^\\s;,`]+)", "%l", ".*", "%r", `\b(?:run )?`, "%e", `(?:=[\w.-]*\w)?`)
	rewordings := []rewording{
		// A spec.SyntaxError opens a line with its flag.
		{regexp.MustCompile(`(?m)^-a (".*": )`), "agent $1"},
		{regexp.MustCompile(`(?m)^-e (".*": )`), "environment $1"},
		{regexp.MustCompile(`(?m)^-[pb] (".*": )`), "param $1"},
	}
	for _, pair := range pagePhrases {
		rewordings = append(rewordings, rewording{regexp.MustCompile(wildcards.Replace(regexp.QuoteMeta(pair[0]))), pair[1]})
	}
	return rewordings
})

var anyFlag = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`--[a-z]|(^|\s)-[abefp]\b`) })

// ForPage rewords a message of hmz's, which was written for the command line, so that it names no flag.
func ForPage(message string) string {
	if !strings.Contains(message, "-") || !anyFlag().MatchString(message) {
		return message
	}
	for _, r := range pageRewordings() {
		message = r.phrase.ReplaceAllString(message, r.words)
	}
	return message
}
