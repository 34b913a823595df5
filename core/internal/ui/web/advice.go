package web

import "hmz.local/core/internal/ui/advice"

// pageAdvice says what to do on a page instead of giving a flag.
var pageAdvice = advice.Table{
	{"add -a ", "choose its CLI under Agents"},
	{"add -e ", "name its machine under Environments"},
	{"add -b ", "set a limit under Budget"},
	{"without -p ", "resume with the value that it had"},
	{"-p ", "fill it in under Params"},
	{"--allow ", "tick its box to allow it"},
	{"--task-file", "write one under Task"},
	{"add --no-branch", "choose the workspace itself under Work"},
	{"--branch=NAME", "choose another name under Work"},
	{"--resume=", "resume that run from its page"},
	{"--key`", "edit the account to give it another"},
	{"--models", "name them under the account's Models"},
	{"--url", "fill in the URL"},
	{"leave out --home", ""},
	{"--home DIR", "remove the account, and add it again with another folder"},
	{"--replace", "remove the account, and add it again"},
}

// inPageWords rewrites a message that was written for the command line.
func inPageWords(message string) string { return pageAdvice.Rewrite(message) }
