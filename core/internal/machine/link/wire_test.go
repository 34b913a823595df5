package link

import (
	"bytes"
	"encoding/gob"
	"strings"
	"testing"
)

func TestACallKeepsItsNameOnTheWire(t *testing.T) {
	register()
	var sent bytes.Buffer
	if err := gob.NewEncoder(&sent).Encode(new(call(hello{Protocol: protocol}))); err != nil {
		t.Fatal(err)
	}
	if want := "hmz.local/core/internal/machine/anchor.hello"; !strings.Contains(sent.String(), want) {
		t.Errorf("the first call does not name %s, so another build could not read it: %q", want, sent.String())
	}
}
