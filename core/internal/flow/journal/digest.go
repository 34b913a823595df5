package journal

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"hmz.local/core/internal/flow/effect"
)

// digest stands for what a step asks. A replay compares it with the recorded one.
func digest(e effect.Effect) string { return digestOf(requestOf(e), e.Op()) }

func digestOf(request []byte, op string) string {
	sum := sha256.Sum256(append(request, op...))
	return hex.EncodeToString(sum[:12])
}

// requestOf returns the JSON that a digest hashes. Its keys and their order are a stored format, so they are
// spelled out here and owe nothing to the Go types. A new key must be optional, or old digests would change.
// Budgets, timeouts and grants are left out, so that a resumed flow can be given more room without counting as changed.
func requestOf(e effect.Effect) json.RawMessage {
	switch e := e.(type) {
	case *effect.Turn:
		session := object("id", e.Session.ID, "role", e.Session.Role, "env", e.Session.Env, "parent?", e.Session.Parent)
		return object("session", session, "prompt", e.Prompt, "schema?", e.Schema, "last?", e.Last)
	case *effect.Close:
		return object("session", e.Session)
	case *effect.Steer:
		return object("session", e.Session, "text", e.Text)
	case *effect.Listen:
		return object("session", e.Session)
	case *effect.Quota:
		return object("role", e.Role)
	case *effect.Exec:
		var verify json.RawMessage
		if v := e.Verify; v != nil {
			verify = object("artifacts?", v.Artifacts, "files?", v.Files, "texts?", v.Texts)
		}
		return object("env", e.Env, "script?", e.Script, "argv?", e.Argv, "vars?", e.Vars, "trusted?", e.Trusted, "verify?", verify)
	case *effect.Read:
		return object("env", e.Env, "path", e.Path)
	case *effect.Glob:
		return object("env", e.Env, "pattern", e.Pattern)
	case *effect.Exists:
		return object("env", e.Env, "path", e.Path)
	case *effect.Write:
		return object("env", e.Env, "path", e.Path, "content", e.Content)
	case *effect.Patch:
		var edits []json.RawMessage
		if e.Edits != nil {
			edits = []json.RawMessage{} // JSON tells an empty list from none
		}
		for _, edit := range e.Edits {
			edits = append(edits, object("at", edit.At, "old", edit.Old, "new", edit.New))
		}
		return object("env", e.Env, "path", e.Path, "edits", edits)
	case *effect.Derive:
		return object("env", e.Env, "kind", e.Kind, "path?", e.Path, "ref?", e.Ref, "copy?", e.Copy,
			"bare?", e.Bare, "id?", e.ID, "spares_refs?", e.SparesRefs, "source?", e.Source)
	case *effect.Remove:
		return object("env", e.Env)
	case *effect.Fingerprint, *effect.Snapshots, *effect.Branch, *effect.Head:
		env, _ := effect.EnvOf(e)
		return object("env", env)
	case *effect.Snapshot:
		return object("env", e.Env, "name?", e.Name)
	case *effect.Rewind:
		return object("env", e.Env, "ref", e.Ref)
	case *effect.Diff:
		return object("env", e.Env, "since?", e.Since)
	case *effect.Apply:
		return object("env", e.Env, "source", e.Source, "mark?", e.Mark)
	case *effect.Tip:
		return object("env", e.Env, "ref", e.Ref)
	case *effect.CommitAll:
		return object("env", e.Env, "message", e.Message)
	case *effect.Commit:
		return object("env", e.Env, "source", e.Source, "base", e.Base, "message", e.Message, "hooks?", e.Hooks)
	case *effect.Land:
		return object("env", e.Env, "ref", e.Ref, "commit", e.Commit, "spare?", e.Spare)
	case *effect.Keep:
		return object("env", e.Env, "name", e.Name, "commit", e.Commit, "drop?", e.Drop)
	case *effect.Pick:
		return object("env", e.Env, "commit", e.Commit, "onto?", e.Onto)
	case *effect.Baseline:
		return object("env", e.Env, "to?", e.To)
	case *effect.Changes:
		return object("env", e.Env, "since?", e.Since)
	case *effect.Restore:
		return object("env", e.Env, "paths", e.Paths)
	case *effect.Ignored:
		return object("env", e.Env, "source", e.Source)
	case *effect.Borrow:
		return object("env", e.Env, "source", e.Source, "paths", e.Paths)
	case *effect.Ask:
		return object("text", e.Text, "options?", e.Options)
	case *effect.Print:
		return object("text", e.Text)
	case *effect.Sleep:
		return object("for", 0)
	case *effect.Enter:
		return object("flow", e.Flow, "task", e.Task)
	case *effect.Outcome:
		return object("flow", e.Flow)
	case *effect.Wait, *effect.Deadline:
		return object()
	case *effect.Leave:
		return object("how", e.How)
	case *effect.ForgeIssues:
		return object("label?", e.Label, "strangers?", e.Strangers)
	case *effect.ForgeIssue:
		return object("number", e.Number, "strangers?", e.Strangers)
	case *effect.ForgeComment:
		return object("number", e.Number, "text", e.Text, "key?", e.Key)
	case *effect.ForgeFetch:
		return object("branch?", e.Branch)
	case *effect.ForgePublish:
		return object("commit", e.Commit, "branch", e.Branch, "title?", e.Title, "body?", e.Body, "base?", e.Base, "draft?", e.Draft)
	case *effect.ForgeFindPull:
		return object("branch", e.Branch)
	case *effect.ForgePull:
		return object("number", e.Number, "strangers?", e.Strangers)
	case *effect.ForgeLog:
		return object("id", e.Check.ID, "name", e.Check.Name)
	case *effect.RemoveNamed:
		return object("env", e.Env, "kind", e.Kind, "id", e.ID)
	case *effect.LiveUsage:
		return object("sessions?", e.Sessions)
	case *effect.LoadState:
		return object("owner", e.Owner)
	case *effect.SetState:
		return object("owner", e.Owner, "key", e.Key, "value?", e.Value)
	case *effect.KeepSession:
		return object("session", e.Session, "role", e.Role)
	case *effect.FindSession:
		return object("session", e.Session, "role", e.Role)
	case *effect.Away:
		return object()
	case *effect.Halt, *effect.Now, *effect.UsageQuery, *effect.ForgeRepository:
		return object()
	}
	panic(fmt.Sprintf("journal: requestOf does not know %T", e))
}

// object encodes pairs of a key and a value, in order. A key that ends in ? is left out if its value is empty.
func object(pairs ...any) json.RawMessage {
	encoded := []byte("{")
	for i := 0; i < len(pairs); i += 2 {
		key, optional := strings.CutSuffix(pairs[i].(string), "?")
		if optional && isEmpty(reflect.ValueOf(pairs[i+1])) {
			continue
		}
		if len(encoded) > 1 {
			encoded = append(encoded, ',')
		}
		value, _ := json.Marshal(pairs[i+1]) // effects are plain data
		encoded = fmt.Appendf(encoded, "%q:%s", key, value)
	}
	return append(encoded, '}')
}

func isEmpty(v reflect.Value) bool {
	return v.IsZero() || (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0
}
