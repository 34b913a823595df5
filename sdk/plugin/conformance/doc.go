// Package conformance is the suite that every adapter passes. It drives the
// adapter's binary over the real wire, on its real CLI, against the scripted
// model. The manifest's capabilities say which checks apply.
//
//	conformance.Test(t, conformance.Subject{
//		Adapter: plugintest.Build(t, "."),
//		Program: sandbox.Program(t, "some-cli"),
//	})
//
// `hmz plugin test` runs the same suite, so this package does not import testing.
//
// # The checks
//
// A check is skipped if the manifest lacks the capability in its brackets. So is
// one that fails as unsupported on a CLI that the user has added. If answer does
// not pass, that conversation takes no further turn, since the CLI may be talking
// to a real model.
//
//   - answer: The model's sentence is the answer, and one whole text event.
//   - endpoint: Every request carries the token, which is in no argument.
//   - tool: A command runs in the workdir and gives a tool event. The answer is the last message alone.
//   - token: No file in the home holds the token.
//   - memory: In a later turn, the model gets the first prompt again.
//   - usage (usage): The tokens of a turn of two requests count once, without those of earlier turns.
//   - cost (cost): Of two like turns, each has a cost, and the second is no dearer.
//   - trace (trace): The trace has each turn, the commands in order, and the model's tokens once.
//   - rubbish: A turn survives warnings, torn JSON, bad UTF-8 and an unknown record in the CLI's output.
//   - huge-line: A turn survives a record of 70 MB.
//   - unknown-request: A JSON-RPC request with an unknown method gets -32601, and the turn succeeds.
//   - slash: The model answers tasks that start with /api/users and /help.
//   - unasked: For the prompt /help alone, the model is asked or the turn fails. The next turn succeeds.
//   - refused: HTTP 403 fails the turn as refused, with the server's words. The next turn succeeds.
//   - ask (ask): The model hears the person's choice. It is skipped if the CLI has no tool for questions.
//   - steer (steer): The same turn answers words that come during a command, with a took event. Between turns they are refused.
//   - interrupt (interrupt): A stop ends the running command, and the CLI takes another turn.
//   - silence (interrupt): After a stop during the model's silence, the next turn is in the same conversation.
//   - long-prompt: The model gets all of a prompt of 200 KiB.
//   - death: If the CLI dies, the turn fails as killed, with the CLI's last words.
//   - session-files: The manifest's Sessions match a file.
//   - resume (resume): A new process has the history and the id. Events and usage hold only what is new.
//   - broken-stream: If reading the CLI's output fails, the turn fails. It never gives a short answer.
//   - fork (fork): As resume, under a new id.
//   - trace-fork (trace, fork): The fork's trace has only its own turn and tokens.
//   - schema (schema): The model gets the schema, and the answer is its value.
//   - veto (pre_tool_use): Only the command that the hook allows runs. The hook gets the command, and the model the reason.
//   - permission (permission_request): Only the command that the hook allows runs.
//   - mcp (mcp): The model gets a tool's result, and a veto stops the call. The server's token is in no argument and no file of the home.
//   - skill: A skill's description reaches the model. It is skipped if the manifest has no Skills.
//   - lost (resume): Resuming an unknown id fails as lost.
//   - handshake: If the CLI never writes, the turn fails as timeout. It is skipped for an adapter that sends the prompt without waiting.
//
// The suite makes the odd lines, the death and the read error itself, between the
// CLI and the adapter. The proxy that it gives the CLI is no fence: a CLI may ignore it.
//
// An adapter's own tests must cover what only its protocol can show: a turn that
// ends with nothing said, permission options, hooks on edits and sub-agents, and
// running as root or fenced. The suite's own test, starter/faults_test.go, runs it
// on spoilt adapters, and sees every check fail but ask.
package conformance
