package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
)

// padded puts text at the end of n bytes, so that it counts only if all are read.
func padded(text string, n int) string { return strings.Repeat("#", n-len(text)-1) + "\n" + text }

func fileLimits() []limit {
	return []limit{
		{
			name: "task", value: 16 * mebibyte, memory: 1024,
			try: func(t *testing.T, p *rig.Project, n int) []string {
				p.Write("task", padded("end", n))
				return append(running(`print(len(ctx.task), ctx.task[-3:])`)(t, p, n), "--task-file", "task")
			},
			works: `16777216 end`, code: 2, refusal: `task is over the limit of 16 MiB; make it smaller`,
		},
		{
			name: "flow", value: mebibyte, memory: 256,
			try: func(_ *testing.T, p *rig.Project, n int) []string {
				p.Write("f.star", padded(`flow(lambda ctx: print("ran to its end"))`, n))
				return []string{"exec", "-f", "./f.star"}
			},
			works: `ran to its end`, code: 2, refusal: `f.star is over the limit of 1 MiB; make it smaller`,
		},
		{
			name: "adapter manifest", value: mebibyte, memory: 256,
			try: func(t *testing.T, p *rig.Project, n int) []string {
				const manifest = `{"name":"wordy","version":"1.0.0","protocol":1,"description":"Says a lot"}`
				p.Write("manifest", strings.Repeat(" ", n-len(manifest))+manifest)
				must(t, os.WriteFile(filepath.Join(p.Dir, "hmz-plugin-wordy"), []byte("#!/bin/sh\nexec cat "+p.Dir+"/manifest\n"), 0o755))
				p.Setenv("PATH", p.Getenv("PATH")+":"+p.Dir)
				return []string{"plugin", "show", "wordy"}
			},
			works: `Says a lot`, refusal: `broken\n.*printed more than 1 MiB; update it`,
		},
		{
			name: "release manifest", value: mebibyte, memory: 256,
			try: func(t *testing.T, p *rig.Project, n int) []string {
				p.Write("flows/wordy/1.0.0/flow.yaml", padded("{name: wordy, version: 1.0.0, repo: 'file:///unused', commit: "+strings.Repeat("a", 40)+"}", n))
				if got := p.Wait(p.Exec("sh", "-c", "git add -A && git -c user.name=t -c user.email=t@localhost commit -qm index")); got.Code != 0 {
					t.Fatal(got.Stderr)
				}
				return []string{"flowverse", "add", p.Dir}
			},
			works: `releases: 1`, refusal: `skipped .*flow.yaml is over the limit of 1 MiB; make it smaller`,
		},
		{
			name: "lock file", value: mebibyte, memory: 256,
			try: func(t *testing.T, p *rig.Project, n int) []string {
				if got := p.Run("plugin", "pin", "scripted"); got.Code != 0 {
					t.Fatal(got.Stderr)
				}
				p.Write(".hmz/plugins.lock", padded(p.Read(".hmz/plugins.lock"), n))
				return []string{"plugin", "verify"}
			},
			works: `scripted`, code: 2, refusal: `plugins.lock is over the limit of 1 MiB; make it smaller`,
		},
		{
			name: "settings", value: 4 * mebibyte, memory: 256,
			try: func(t *testing.T, p *rig.Project, n int) []string {
				must(t, os.WriteFile(filepath.Join(p.Home, ".hmz/settings.yaml"), []byte(padded("env: {LAST: line}", n)), 0o600))
				return running(`print(ctx.workspace.exec("echo last $LAST").stdout)`)(t, p, n)
			},
			works: `last line`, code: 2, refusal: `settings.yaml is over the limit of 4 MiB; make it smaller`,
		},
		{
			name: "archive", value: 8 << 30, memory: 256, heavy: true,
			try: func(t *testing.T, p *rig.Project, n int) []string {
				p.Write("big.tar.gz", archiveOfSize(t, n))
				return []string{"epic", "import", "big.tar.gz"}
			},
			works: `20260101T000000.000Z-abcdef`, code: 2, refusal: `unpacks to over 8 GiB .*; look at it with tar`,
		},
	}
}

// archiveOfSize returns an epic whose files add up to n bytes. Gzip streams can
// be joined, so one block of zeros is compressed once and repeated.
func archiveOfSize(t *testing.T, n int) string {
	t.Helper()
	const (
		epic   = "20260101T000000.000Z-abcdef"
		record = `{"event":"began","at":"2026-01-01T00:00:00.000Z","flow":"f","workspace":"/theirs"}` + "\n"
		block  = 16 * mebibyte
	)
	zipped := func(data []byte) string {
		var out strings.Builder
		w := gzip.NewWriter(&out)
		_, err := w.Write(data)
		must(t, err)
		must(t, w.Close())
		return out.String()
	}
	var head bytes.Buffer
	w, zeros := tar.NewWriter(&head), n-len(record)
	must(t, w.WriteHeader(&tar.Header{Name: epic + "/epic.jsonl", Size: int64(len(record))}))
	_, err := w.Write([]byte(record))
	must(t, err)
	must(t, w.WriteHeader(&tar.Header{Name: epic + "/diffs/1.patch", Size: int64(zeros)}))
	zeros = (zeros+511)/512*512 + 1024 // a tar pads each file, and ends in two empty blocks
	return zipped(head.Bytes()) + strings.Repeat(zipped(make([]byte, block)), zeros/block) + zipped(make([]byte, zeros%block))
}
