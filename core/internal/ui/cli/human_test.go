package cli

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"hmz.local/core/internal/ui/progress"
)

func TestRepliesAfterATimeout(t *testing.T) {
	for name, test := range map[string]struct {
		live       bool
		late, want string
	}{
		"the next line is not lost":        {live: true, want: "next"},
		"a late line approves nothing new": {live: true, late: "late\n", want: "next"},
		"a pipe's lines all count":         {late: "late\n", want: "late"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				in, keys := io.Pipe()
				defer in.Close()
				h := newHuman(in, test.live, progress.New(io.Discard, progress.Options{}))
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				if _, err := h.Ask(ctx, "first?", nil); !errors.Is(err, context.DeadlineExceeded) {
					t.Fatalf("the first question gave %v", err)
				}
				_, _ = io.WriteString(keys, test.late)
				synctest.Wait()
				time.AfterFunc(time.Second, func() { _, _ = io.WriteString(keys, "next\n") })
				if got, err := h.Ask(t.Context(), "second?", nil); got != test.want || err != nil {
					t.Errorf("the second question gave %q and %v, want %q", got, err, test.want)
				}
			})
		})
	}
}

func TestRepliesEndWithTheInput(t *testing.T) {
	var screen strings.Builder
	h := newHuman(strings.NewReader("2\r\n"), false, progress.New(&screen, progress.Options{}))
	if got, err := h.Ask(t.Context(), "Which?", []string{"red", "blue"}); got != "2" || err != nil {
		t.Errorf("got %q and %v", got, err)
	}
	if want := "? Which?\n  1. red\n  2. blue\n> \n"; screen.String() != want {
		t.Errorf("showed %q, want %q", &screen, want)
	}
	for range 2 {
		if _, err := h.Ask(t.Context(), "More?", nil); !errors.Is(err, io.EOF) {
			t.Errorf("got %v, want io.EOF", err)
		}
	}
}
