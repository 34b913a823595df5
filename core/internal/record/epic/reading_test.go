package epic

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

// A long record grows by whole and torn lines, and is now and then cut, edited or replaced.
func TestARememberedReadingIsAsAFreshOne(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	path := filepath.Join(dir, recordFile)
	opened := func() string { return fmt.Sprintf(`{"event":"opened","session":"%08x"}`+"\n", random.Uint32()) }
	text := `{"event":"began","fenced":true,"workspace":"/w","task":"` + strings.Repeat("x", shortestRemembered) + `"}` + "\n" + opened()
	least := len(text)
	for round := range 100 {
		switch random.IntN(8) {
		case 0:
			text = text[:least+random.IntN(len(text)-least+1)]
		case 1:
			text = text[:least-len(opened())] + opened() + text[least:]
		case 2:
			text = text[:least] + opened() + text[least:] + opened()
		case 3:
			text += `{"event":"ended","how":"done"}`
		default:
			text += opened()[:20+random.IntN(len(opened())-19)] + "\n" + opened()
		}
		at := time.Unix(int64(1e9+round), 0)
		must(t, os.WriteFile(path, []byte(text), 0o600))
		must(t, os.Chtimes(path, at, at))
		got, err := Open(dir)
		must(t, err)
		remembered, _ := readings.LoadAndDelete(path)
		want, err := Open(dir)
		must(t, err)
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("round %d: got %v, %s; want %v, %s", round, got.Sessions, got.State, want.Sessions, want.State)
		}
		got.Sessions[0].Session = "changed by a caller"
		readings.Store(path, remembered)
	}
}
