package journal

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin/heap"
)

func TestALongResultIsWrittenAndDeliveredAsAShortOneIs(t *testing.T) {
	t.Setenv("HUMANIZE_HOME", t.TempDir())
	const key = "made-up-Zq81mmXw04"
	text := strings.Repeat("a \"😀\" <é>\u2028\n\x01\\", heap.Large/18) + key
	sealer := secret.NewSealer(secret.Masker{}.With(key))
	for texts, e := range []effect.Effect{
		&effect.Exec{Result: effect.ExecResult{Stdout: effect.Bytes(text + "\xff")}},
		&effect.Turn{Result: effect.TurnResult{Text: text}},
		&effect.Exec{Result: effect.ExecResult{Status: 1, Stdout: effect.Bytes(text), Stderr: effect.Bytes("x" + text)}},
	} {
		plain := record{Kind: kindStep}
		plain.Result, _ = json.Marshal(resultOf(e))
		want, _ := json.Marshal(plain)

		r := record{Kind: kindStep}
		var err error
		r.Result, r.long, err = marshalResult(resultOf(e))
		if err != nil || len(r.long) != texts {
			t.Fatalf("%d texts were set aside, want %d: %v", len(r.long), texts, err)
		}
		line, err := sealedBody(r, sealer)
		if err != nil || bytes.Contains(line, []byte(key)) {
			t.Fatalf("case %d: the line holds the key, or %v", texts, err)
		}
		if texts > 0 { // the other is in base64, where no seal need be
			line, err = UnsealLine(line, sealer)
			if err != nil || !bytes.Equal(line, want) {
				t.Errorf("case %d: the line differs, or %v", texts, err)
			}
		}
		delivered := reflect.New(reflect.TypeOf(e).Elem()).Interface().(effect.Effect)
		if err := r.deliver(delivered); err != nil || !reflect.DeepEqual(delivered, e) {
			t.Errorf("case %d: the flow gets another result, or %v", texts, err)
		}
	}
}
