// Package export packs an epic, less its secrets, into an archive to share, and
// reads such an archive back. docs/reference/upkeep.md describes it for users.
//
// An archive is a gzipped tar of one folder, named as the epic. It has the epic's records,
// diffs/, traces/ with a new export.trace.json, sessions/<name>/ for each conversation, and
// manifest.json. The manifest describes the run and its sessions, lists the members under
// "held", and states the rules of redaction under "redacted". An archive has neither the
// sealing key nor the sealed bytes, nor the CLI's log of a turn that is under way.
//
// An import reads the whole archive before it writes. It refuses a path outside the folder,
// a link or a device, more than 8 GiB or 200,000 files, and an epic that is here already.
// It leaves out the journal, and any file that it does not know.
package export

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/fsutil/filesync"
	"hmz.local/core/internal/fsutil/stoppable"
	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/run/trace"
)

// Suffix follows the epic's name in an archive's.
const Suffix = ".epic.tar.gz"

// records are the patterns of the files that go into an archive as they are named, in order.
var records = []string{
	"epic.jsonl", "epic.*.jsonl", journal.FileName, epic.ProfileFile, "events.jsonl", epic.StepsFile, epic.SpendFile,
	board.FileName, "items/*/*.patch", "diffs/*.patch", "traces/*.trace.json",
}

const ownTrace = "traces/export.trace.json"

type packer struct {
	summary  epic.Summary
	files    fs.FS
	redactor *redactor
	out      *tar.Writer
	spool    *os.File // holds each redacted member, because tar needs the size before the bytes
	held     []string
}

// Write writes the archive of an epic, which may be live.
func Write(ctx context.Context, summary epic.Summary, w io.Writer) error {
	root, err := os.OpenRoot(summary.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	zipped := gzip.NewWriter(w)
	p := &packer{summary: summary, files: root.FS(), out: tar.NewWriter(zipped)}
	if p.redactor, err = newRedactor(summary); err != nil {
		return fmt.Errorf("cannot learn which secrets to leave out: %w", err)
	}
	if p.spool, err = os.CreateTemp("", "hmz-export-"); err != nil {
		return err
	}
	defer p.spool.Close()
	if err := errors.Join(os.Remove(p.spool.Name()), p.pack(ctx)); err != nil {
		return err
	}
	return errors.Join(p.out.Close(), zipped.Close())
}

func (p *packer) addRecords(ctx context.Context) error {
	for _, pattern := range records {
		names, _ := fs.Glob(p.files, pattern) // the patterns are sound
		for _, name := range names {
			var err error
			switch name {
			case ownTrace:
			case journal.FileName:
				err = p.addJournal(ctx)
			default:
				err = p.addFile(ctx, name)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// addJournal adds the journal with the lines that it shares with earlier epics.
func (p *packer) addJournal(ctx context.Context) error {
	whole, w := io.Pipe()
	var writing sync.WaitGroup
	writing.Go(func() { w.CloseWithError(journal.WriteWhole(w, p.summary.Dir)) })
	defer writing.Wait()
	defer whole.Close()
	return p.add(ctx, journal.FileName, whole)
}

// addLogs adds the conversations' files, and lists them in m.
func (p *packer) addLogs(ctx context.Context, m *manifest) error {
	for i, session := range p.summary.Sessions {
		for _, log := range p.logsOf(session) {
			name := path.Join("sessions", path.Clean("/"+session.Name), log)
			if err := p.addLog(ctx, name, path.Join(session.Where, log)); err != nil {
				return err
			}
			m.Sessions[i].Logs = append(m.Sessions[i].Logs, name)
			m.Sessions[i].Because = ""
		}
	}
	return nil
}

func (p *packer) pack(ctx context.Context) error {
	// The trace is written only once all its sources are read, so it comes last and is drawn meanwhile.
	ctx, cancel := context.WithCancel(ctx)
	traced, w := io.Pipe()
	var tracing sync.WaitGroup
	tracing.Go(func() { w.CloseWithError(trace.Write(ctx, p.summary, w)) })
	defer tracing.Wait()
	defer traced.Close()
	defer cancel()

	m := manifestOf(p.summary)
	if err := p.addRecords(ctx); err != nil {
		return err
	}
	if err := p.addLogs(ctx, &m); err != nil {
		return err
	}
	if err := p.add(ctx, ownTrace, traced); err != nil {
		return err
	}
	m.Held = slices.Concat(p.held, []string{manifestFile})
	text, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	return p.add(ctx, manifestFile, strings.NewReader(string(text)+"\n"))
}

// logsOf returns a conversation's files under its CLI's folder. Each has its id in its path.
func (p *packer) logsOf(session epic.Opened) (logs []string) {
	_ = fs.WalkDir(p.files, session.Where, func(name string, entry fs.DirEntry, err error) error { // the manifest says if there are none
		if err != nil {
			return nil //nolint:nilerr // as above
		}
		log, inPieces := filesync.Whole(strings.TrimPrefix(name, session.Where+"/"))
		isFile := !inPieces && entry.Type().IsRegular()
		inPieces = inPieces && entry.IsDir()
		if (inPieces || isFile) && session.Session != "" && strings.Contains(log, session.Session) {
			logs = append(logs, log)
		}
		if inPieces {
			return fs.SkipDir
		}
		return nil
	})
	return logs
}

// addLog adds a file that [packer.logsOf] has found, which may be in pieces.
func (p *packer) addLog(ctx context.Context, member, name string) error {
	file, err := filesync.Open(filepath.Join(p.summary.Dir, name))
	if err != nil {
		return err
	}
	defer file.Close()
	return p.add(ctx, member, file)
}

func (p *packer) addFile(ctx context.Context, name string) error {
	file, err := p.files.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return p.add(ctx, name, file)
}

func (p *packer) add(ctx context.Context, member string, content io.Reader) error {
	spooled := io.NewOffsetWriter(p.spool, 0)
	if err := p.redactor.copy(spooled, stoppable.Reader(ctx, content), strings.HasPrefix(path.Ext(member), ".json")); err != nil {
		return fmt.Errorf("%s: %w", member, err)
	}
	size, _ := spooled.Seek(0, io.SeekCurrent) // which cannot fail
	p.held = append(p.held, member)
	if err := p.out.WriteHeader(&tar.Header{Name: path.Join(p.summary.Name, member), Mode: 0o644, Size: size, ModTime: time.Now()}); err != nil {
		return err
	}
	_, err := io.Copy(p.out, stoppable.Reader(ctx, io.NewSectionReader(p.spool, 0, size)))
	return err
}
