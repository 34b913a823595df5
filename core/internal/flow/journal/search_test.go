package journal

import (
	"encoding/json"
	"reflect"
	"testing"

	"hmz.local/core/internal/flow/effect"
)

func searchEffects() []effect.Effect {
	return []effect.Effect{
		&effect.Glob{Env: "env", Pattern: "*.go", Result: []effect.Bytes{"a.go", "\xff"}},
		&effect.Exists{Env: "env", Path: "path", Result: true},
	}
}

func TestGoldenSearches(t *testing.T) {
	for i, want := range []string{
		`glob {"env":"env","pattern":"*.go"} ["a.go",{"base64":"/w=="}]`,
		`exists {"env":"env","path":"path"} true`,
	} {
		e := searchEffects()[i]
		result, err := json.Marshal(resultOf(e))
		if got := e.Op() + " " + string(requestOf(e)) + " " + string(result); err != nil || got != want {
			t.Errorf("got %s, %v\nwant %s", got, err, want)
		}
	}
}

func TestACommandsSecondsAreOptional(t *testing.T) {
	for stored, want := range map[string]*float64{
		`{"status":0,"stdout":"","stderr":""}`:               nil,
		`{"status":0,"stdout":"","stderr":"","seconds":0}`:   new(0.0),
		`{"status":0,"stdout":"","stderr":"","seconds":1.5}`: new(1.5),
	} {
		e := new(effect.Exec)
		if err := (record{Result: json.RawMessage(stored)}).deliver(e); err != nil || !reflect.DeepEqual(e.Result.Seconds, want) {
			t.Errorf("%s: got %v, %v", stored, e.Result.Seconds, err)
		}
	}
}
