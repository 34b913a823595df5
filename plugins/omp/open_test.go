package main

import (
	"path"
	"testing"

	"hmz.local/sdk/plugin"
)

func TestEachFencedStartHasARootOfItsOwn(t *testing.T) {
	root := func() string { return path.Join("/home/someone", confine(plugin.Spec{Fenced: true})["PI_CONFIG_DIR"]) }
	if first, second := root(), root(); first == second || path.Dir(first) != "/dev/shm" {
		t.Errorf("got %s and %s, want two folders in /dev/shm", first, second)
	}
}
