package forward

import (
	"bytes"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestAMessageComesBackWholeOrNotAtAll(t *testing.T) {
	sent := Call{Argv: []string{"git", "", "3:\xff\x00"}, Dir: "/", Detached: true, Preamble: strings.Repeat("long ", 1000)}
	encoded := Encode(&sent)
	for size := range len(encoded) + 1 {
		var got Call
		err := Decode(bytes.NewReader(encoded[:size]), &got)
		if isWhole := size == len(encoded); isWhole != (err == nil) || isWhole && !reflect.DeepEqual(got, sent) {
			t.Fatalf("%d bytes of %d gave %+v and %v", size, len(encoded), got, err)
		}
	}
	for _, damaged := range []string{"x:", "0:9999999999999:a", strings.Repeat("1", 5000)} {
		if err := Decode(strings.NewReader(damaged), new(Result)); err == nil {
			t.Errorf("%.20q was taken for a result", damaged)
		}
	}
}

func TestThePackageStartsBeforeTheLibraries(t *testing.T) {
	imports, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, late := range []string{"reflect", "strings"} {
		if slices.Contains(strings.Fields(string(imports)), late) {
			t.Errorf("the package imports %s, by one of:\n%s", late, imports)
		}
	}
}
