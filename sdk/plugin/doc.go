// Package plugin is the contract between hmz and an adapter: a separate
// program, hmz-plugin-<name>, that speaks one coding-agent CLI's protocol.
//
// An adapter's main is a [Manifest] and one call:
//
//	func main() { plugin.Serve(manifest, open) }
//
// The adapter never starts its CLI. It asks the [Host] to, and gets the
// process's streams. So the host's supervisor, watchdog and choice of machine
// hold for every adapter, and no adapter sees a key.
//
// Of the other packages, failure has the kinds of error. jsonrpc, acp and those
// under family drive protocols that several CLIs share. conformance, plugintest,
// sandbox and testmodel are for an adapter's tests. An adapter imports nothing
// from wire or from under host, which are hmz's side of the protocol.
//
// # Starting the CLI
//
// Turn the CLI's own approvals off, and with Spec.Fenced its sandbox too. In the
// fence /tmp is read-only and TMPDIR is not. Offline, the CLI must obey HTTPS_PROXY.
//
// Spec.Endpoint must outrank the user's configuration. Its token goes in
// Command.Env or in a file from Host.WriteScratch, never in an argument. Under an
// account ([Spec.HasAccount]), no key or server in the CLI's settings may win.
// Edit none of the user's files. Run each handshake through [Spec.SetUp].
//
// # Taking a turn
//
// Send the prompt through standard input, since an argument holds only 128 KiB.
// Send a task that starts with "/" so that the CLI takes it for text. Read with
// [Lines] and [DecodeJSON], skip what you do not know, and answer every request,
// with an error if need be.
//
// Emit whole messages of this turn: no fragments, and no replayed history. Spend
// what this turn has used, never the conversation's total; package apiusage reads
// a server's own usage object. If the CLI can wait before a request to its model,
// call Host.Ready there, so that hmz can end the turn between two steps.
//
// Fail with a kind and the CLI's own words. Set the failure's ResetAt, Family and
// Status where the CLI tells them. Once a turn's context ends, the adapter has
// 3 seconds to stop the CLI before hmz ends the process.
//
// # Hooks, tools and skills
//
// A block at [PreToolUse] must stop any tool, a sub-agent's too. Set Hook.Command
// for a shell tool. Lift the CLI's timeout for hooks, and block on any fault. Fail
// as failure.Unsupported if the CLI has not taken the hooks. With
// Manifest.HookServer, one POST of tools/call for [HookTool] does what Host.Hook does.
//
// Add Spec.MCP and Spec.Skills to the user's own, and lift the timeout of a call.
// For a server that did not start, emit a [ServerNotice].
//
// # Tracing
//
// A [Tracer] is optional: without one, `hmz epic trace` has only the events. In an
// epic it sees only the files that Manifest.Sessions names. Give its [Record] only
// the fields that it needs, and test it with plugintest.WantTrace and plugintest.FuzzTracer.
//
// # Compatibility
//
// An adapter and hmz work together if they have the same [Protocol], whichever is
// newer. Within one number, no field of the manifest or of wire/adapter.proto is
// removed, renumbered or given a new meaning. The older side ignores a new field,
// capability, event kind or message, and treats a new failure kind as failure.Failed.
// An older host answers a new call with failure.Unsupported.
package plugin
