package checkpoint

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/fsutil/filelock"
)

// A Record is the checkpoints of one epic, as hmz gc sees them.
type Record struct {
	Epic, Path string
	Changed    time.Time
	// Bytes is the size of the record and its packs. A shared pack counts only for the newest epic that needs it.
	Bytes int64
}

// Records returns the records of every workspace, oldest first.
func Records() ([]Record, error) {
	records, _, err := survey()
	return records, err
}

// survey returns all the records, and the paths of the packs that they need.
func survey() (records []Record, needed map[string]bool, err error) {
	dir, err := Dir()
	if err != nil {
		return nil, nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	needed = map[string]bool{}
	for _, e := range slices.Backward(entries) {
		name, isRecord := strings.CutSuffix(e.Name(), recordSuffix)
		if !isRecord {
			continue
		}
		info, err := e.Info()
		if err != nil {
			continue // it has just gone
		}
		spans, err := readRecord(dir, name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, nil, err
		}
		r := Record{name, recordPath(dir, name), info.ModTime(), info.Size()}
		for _, id := range packsOf(spans) {
			if pack := id.in(dir); !needed[pack] {
				needed[pack] = true
				if info, err := os.Stat(pack); err == nil {
					r.Bytes += info.Size()
				}
			}
		}
		records = append(records, r)
	}
	slices.Reverse(records)
	return records, needed, nil
}

func packsOf(spans []*span) (packs []packID) {
	for _, s := range spans {
		packs = append(packs, s.Before.Packs...)
		if s.After != nil {
			packs = append(packs, s.After.Packs...)
		}
	}
	return packs
}

// Sweep removes the packs that no record needs, and what a killed hmz has left.
// It waits for the checkpoints that are being taken.
func Sweep(ctx context.Context) error {
	dir, err := Dir()
	if err != nil {
		return err
	}
	folder, err := os.Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer folder.Close()
	if err := lock(ctx, folder, filelock.Exclusive); err != nil {
		return err
	}
	records, needed, err := survey()
	if err != nil {
		return err
	}
	names, err := folder.Readdirnames(-1)
	for _, name := range names {
		path := filepath.Join(dir, name)
		unneeded := strings.HasSuffix(name, packSuffix) && !needed[path] || strings.HasSuffix(name, latestSuffix) && len(records) == 0
		if unneeded || strings.HasPrefix(name, scratchPrefix) {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}

// OnlyCopy says what would be lost for good with an epic's checkpoints, or returns "". That is a
// file or a commit that the run destroyed, and that is neither back in the workspace nor in its repository.
func OnlyCopy(ctx context.Context, epic string) (string, error) {
	dir, err := Dir()
	if err != nil {
		return "", err
	}
	spans, err := readRecord(dir, epic)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	if spans[0].Location.IsCopy {
		return "", nil // the workspace and the branch have all that a copy began with
	}
	if last := spans[len(spans)-1]; last.open && last.Event != started {
		return "what an undo that was cut off has yet to write", nil
	}
	folder, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer folder.Close()
	if err := filelock.Take(folder, filelock.Shared); err != nil { // or Sweep could remove the scratch repository
		return "", err
	}
	f := openTrees(dir)
	defer f.folders.close()
	run := spans[0]
	objects, names := f.destroyed(run)
	if len(objects) == 0 {
		return "", f.fault
	}
	g, err := f.newScratch(ctx, len(objects[0]) == 64)
	if err != nil {
		return "", err
	}
	defer g.close()
	live := quotedPath(filepath.Join(run.Location.onDisk(run.Location.repository()), "objects"))
	found, err := g.with("GIT_ALTERNATE_OBJECT_DIRECTORIES="+live).line(strings.Join(objects, "\n")+"\n", "cat-file", "--batch-check")
	for i, line := range strings.Split(found, "\n") {
		if strings.HasSuffix(line, " missing") {
			return names[i] + ", which the run deleted", nil
		}
	}
	if err != nil {
		return "", err
	}
	return "", f.fault
}

// destroyed returns the files and refs that a run deleted and the workspace still lacks. For each it gives git's
// object id, and a name to show.
func (f *trees) destroyed(run *span) (objects, names []string) {
	before := run.Before.root()
	where := run.Location
	var after *node
	if run.After != nil {
		after = run.After.root()
	}
	git := f.at(before, where.repository())
	refsAfter := f.refsOf(f.at(after, where.repository()), "")
	for name, value := range f.refsOf(git, "") {
		if isObjectName(value) && refsAfter[name] == "" && (strings.HasPrefix(name, "refs/heads/") || name == "refs/stash") {
			objects = append(objects, value)
			names = append(names, name)
		}
	}
	deleted, written := map[string]*node{}, map[[sha256.Size]byte]bool{}
	f.compare(workName, f.at(before, workName), f.at(after, workName), func(name string, was, now *node) {
		if now.is(file) {
			written[now.blob.sum] = true
		} else if was.is(file) && was.blob.size > 0 && !inGit(name) {
			deleted[name] = was
		}
	})
	var seen *viewer
	for name, was := range deleted {
		if info, err := os.Lstat(where.onDisk(name)); err == nil && info.Mode().IsRegular() || written[was.blob.sum] {
			continue // it is back, or was only moved
		}
		if seen == nil {
			seen = f.viewer(where, before)
		}
		if v := seen.at(where.shown(name)); v.ignored && !v.newlyIgnored && !v.tracked() {
			continue // such as a build's output
		}
		sum := sha1.New()
		if f.usesSHA256(git) {
			sum = sha256.New()
		}
		fmt.Fprintf(sum, "blob %d\x00", was.blob.size)
		f.fail(f.copyTo(sum, was))
		objects, names = append(objects, fmt.Sprintf("%x", sum.Sum(nil))), append(names, where.shown(name))
	}
	return objects, names
}
