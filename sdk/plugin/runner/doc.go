// Package runner is the contract between hmz and a runner: a program named hmz-runner-LANGUAGE
// that runs the flows of one language. docs/internals/runners.md is the introduction.
//
// A runner has three commands, each of which writes JSON to its standard output:
//
//	manifest          one [Manifest]
//	describe FILE     one [Description]
//	run               a [Message] on each line, while it reads hmz's from its standard input
//
// Only manifest runs outside a fence, so it must run no flow's code.
// hmz shows the end of the program's standard error if it fails.
//
// One process runs one flow, until its input ends or hmz kills it. It must keep reading after the
// run's [Return], because the session_end hooks of open sessions are invoked then. The JSON tags of
// the types here are the protocol's keys.
//
// # Objects
//
// Values are JSON, or else [Tagged]. A run's ctx is an object with the fields task, params, agents,
// envs, workspace, budget, human, run and state. To name an object, send back only its tag and its id.
//
// An object keeps its id until it is released or its call ends. Release what the flow no longer uses,
// including the session that a hook is given. An object belongs to the call that got it: a request on
// it must be in that call, or in one of its hooks or tools. Otherwise it fails as denied.
//
// # What a runner can call
//
// The global functions are call, find, print, sleep, now, halt, unfinished, phase, status and winner.
// Every method of the flow API is there, and a runner's function may stand wherever a Starlark one may.
// A tool needs name=, and schema= if it takes arguments. A request for more than the flow declared
// does nothing, and fails as it does in Starlark. Runners also have these:
//
//   - find(ref) returns the path, name, runner and declaration of the flow that call would find.
//     The runner is "" for Starlark.
//   - call(task, run=, declaration=, path=, …) calls the runner's own function run as a flow, with a
//     new ctx. It is checked, budgeted and recorded like any call. path says where its skills are,
//     and counts only if find has returned it.
//   - add_work(number, name, phase=) puts a queued item on the run's board, in the phase of that title
//     or else in the current one. The runner chooses the number, which holds only in that run or invoke.
//   - begin_work(number) starts the item's clock. end_work(number, state=, why=) ends it as done (the
//     default), failed or stopped. hmz stops the items that are left open.
//   - ctx.state.load(), set(key, value) and delete(key) are for a flow with keeps_state. load returns
//     resumed and values. A write is on the disk when it returns.
//   - session.keep() returns a token for the conversation so far. agent.session(kept=) forks a new
//     session from it, also in a resumed run.
//   - env.read(path, anywhere=True), and likewise write, take absolute paths within the environment's grant.
//   - env.remove_clone(id) and env.remove_scratch(id) remove a folder, if it exists.
//   - agent.account, agent.capabilities, env.role, env.backend and env.provider say what fills a role.
//
// # Runners that replay
//
// hmz sends one message, and takes the whole response before anything else happens. So the runner must
// be deterministic: give its flows no clock and no randomness, and make timers of sleep. A spent budget
// of the run or the call is fatal. Once the run has returned or been stopped, hmz takes no more requests
// in it, and its open ones get no results.
//
// A resume knows a request by a hash of its object, name and arguments, less budgets and timeouts, and
// by a count of equal ones. Its order among other requests does not matter. If equal requests serve
// different ends, such as a worktree() for each agent, give each a key. After a failed turn, leave its
// environment alone: the resume tries the turn there again, and would reuse whatever was read there since.
//
// # Runners that restart
//
// The process starts in its call's workspace, with that workspace's grant. It can open only the
// environments that the call was given or has made. If the workspace is on another machine, the process
// is read-only and offline, and must work through requests.
//
// A spent budget is an error that the flow may catch. No turn starts then, and those that run end as the
// budget says. hmz sends [Stop] once no turn runs and the time is up, or 30 seconds after the budget first
// refused a request. For 30 seconds after a Stop, requests on environments and state, readings of usage,
// and print still work. Turns, questions, sleeps and calls fail at once. Then hmz kills the process.
//
// # What fails the run
//
// The run ends, and no caller can catch it, if the runner:
//
//   - exits before the flow has returned;
//   - writes a line that is no message or is longer than [MaxMessage];
//   - names a run, an invoke or an object that hmz never sent;
//   - has over 4,096 requests open, counted with the run's other branches;
//   - leaves over 256 MiB of results unread;
//   - replays, and sends no [Idle] for 30 seconds, or is idle with no request open;
//   - restarts, and its own process uses over a tenth of a core for 5 minutes with no message.
//
// HUMANIZE_WATCHDOG sets both times, in seconds, and 0 turns them off. A flow may hold at most
// 100,000 objects at once.
package runner
