// Package journal writes down how each step of a flow ended, in the order that
// the flow heard of it, and hands that back when the run is resumed.
// docs/reference/resume.md describes resuming for users.
//
// Each result is written and synced before the flow or the screen gets it. A replay is
// exact because a flow's branches run one at a time, and give way only at an effect.
// So only the order in which effects end can vary, and the journal has that order.
//
// # The file
//
// An epic's resume.jsonl has one JSON object a line, and mode 0600. The run holds flock
// on it. The key "t" gives the kind of a line:
//
//   - "journal" is the first line. It has the version "v", which is 3, and the "request": the
//     flow, task, agents, params, references to variables, and the first epic of the chain.
//   - "step" is a finished effect. It has "id", "op", "about", "where" and "digest", and
//     then either "result", or "error" with "cut" or "ends".
//   - "spare" has the keys of a step. It is a finished effect of a JavaScript workflow that a
//     resume could not replay in its order. It is used if the flow asks for it later.
//   - "keep" has "key", "value" and perhaps "id". It holds a conversation's id, what a call has
//     spent, the source of the shipped flows ("shipped"), or the old values of changed params
//     ("params"). The last line for a key counts.
//   - "earlier" has "lines", with "epic", "kind", "from", "to" and "check". It stands for the lines
//     of that kind between two byte offsets of resumed/EPIC.jsonl. "check" is the last one's sum.
//
// The other keys mean this:
//
//   - "id" is a branch's path and a count, such as 0.2#5.
//   - "digest" is 96 bits of the SHA-256 of what was asked. Prompts and variables are not stored.
//   - "same" replaces "result" when the forge repeats an answer. It names the step of this file that has it.
//   - "cut" marks an effect that the flow interrupted, and "ends" names the call whose budget it met.
//   - "mode" is "keyed" for an effect that can become a spare, and "once" in a flow that is never replayed.
//   - "sealed" has the encrypted secrets of a line, which is itself masked. If what was asked
//     held a secret, the digest is sealed too. So a replay gives the flow the true text.
//   - "sum" is the last key of every line. It is the CRC-32 of all lines so far, each without that key.
//
// A string that is not UTF-8 is written as {"base64": …}.
//
// # Reading
//
// A torn last line is dropped. Any other damage is refused with its line number, and the epic
// is left as it is. A resume reads a line at a time, so its memory depends on the longest line.
//
// The new epic's journal starts with what is replayed. A stretch of under 16 KiB is copied, and so
// is a line that the resume has changed. For a longer stretch, the earlier file gets a hard link in
// resumed/, or a copy where there are no hard links, and the journal gets an "earlier" line. A file
// that shows a secret which hmz has learnt of since is never linked: its lines are copied and masked.
//
// # Older versions
//
// Version 1 is the Python humanize's, and cannot be resumed. Version 2 is the first release's.
// It has no seals, so its results are replayed with the asterisks that its flow saw.
package journal
