package adapter

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"hmz.local/core/internal/config/paths"
)

func scriptedListing(t *testing.T, script string) Listing {
	t.Setenv("TMPDIR", t.TempDir())
	path := filepath.Join(t.TempDir(), "hmz-plugin-odd")
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	return Listing{Name: "odd", Path: path}
}

func TestAWarmStartThatFailedIsTheFirstTry(t *testing.T) {
	listing := scriptedListing(t, `echo start >>"$0.log"; exit 1`)
	var pool Pool
	defer pool.Close()
	pool.Warm(t.Context(), []Listing{listing, listing})
	for try := 1; try <= 2; try++ {
		_, err := pool.Get(t.Context(), listing)
		log, _ := os.ReadFile(listing.Path + ".log")
		if starts := strings.Count(string(log), "start"); err == nil || starts != try {
			t.Errorf("try %d: %d starts, and the error %v", try, starts, err)
		}
	}
}

func TestNothingWaitsForAWarmStartThatHangs(t *testing.T) {
	listing := scriptedListing(t, "exec sleep 600")
	var pool Pool
	pool.Warm(t.Context(), []Listing{listing})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := pool.Get(ctx, listing); !errors.Is(err, context.Canceled) {
		t.Errorf("Get: %v", err)
	}
	pool.Close()
	if fault := pool.slot(listing).fault; !errors.Is(fault, context.Canceled) {
		t.Errorf("the start ended with %v", fault)
	}
}

func TestALaunchRemovesTheSocketFolderOfAKilledOne(t *testing.T) {
	listing := scriptedListing(t, "exit 1")
	machine, _ := paths.Machine()
	left := filepath.Join(machine, socketPrefix+"1")
	other, err := os.Open(machine)
	if err := errors.Join(err, os.Mkdir(left, 0o700), syscall.Flock(int(other.Fd()), syscall.LOCK_SH)); err != nil {
		t.Fatal(err)
	}
	for _, otherLives := range []bool{true, false} {
		_, _ = launch(t.Context(), listing.Path)
		if _, err := os.Stat(left); (err == nil) != otherLives {
			t.Errorf("the other launch lives: %t; its folder: %v", otherLives, err)
		}
		other.Close()
	}
}
