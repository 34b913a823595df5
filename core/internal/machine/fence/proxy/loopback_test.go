package proxy

import (
	"slices"
	"testing"
)

func TestForwards(t *testing.T) {
	var got []string
	for _, forward := range Forwards([]string{"LocalHost:8", "[::1]:9", "127.0.0.2", "model.test:8", "*.localhost", "127.0.0.1:99999"}) {
		got = append(got, forward.At.String()+">"+forward.To)
	}
	if want := []string{"127.0.0.1:8>LocalHost:8", "[::1]:9>[::1]:9", "127.0.0.2:443>127.0.0.2:443", "127.0.0.2:80>127.0.0.2:80"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
