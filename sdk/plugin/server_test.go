package plugin

import (
	"context"
	"strings"
	"testing"

	"hmz.local/sdk/plugin/failure"
)

type buggy struct{ Session }

func (buggy) Steer(context.Context, string) error { panic("a bug") }

func TestAPanicFailsOnlyItsSteer(t *testing.T) {
	served := &servedSession{server: &server{name: "buggy"}, session: buggy{}}
	if err := served.steer(t.Context(), "words"); failure.KindOf(err) != failure.Adapter || !strings.Contains(err.Error(), "a bug") {
		t.Errorf("got %v, want the panic as an adapter's failure", err)
	}
}
