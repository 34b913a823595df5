package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"bytes"
	"crypto/rand"
	"crypto/sha256"

	"golang.org/x/sync/errgroup"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/record/epic"
)

// A Diff is a run's changes with their patch.
type Diff struct {
	*Changes
	Lines
	Patch  string `json:"patch"`
	Masked bool   `json:"masked"` // a secret in Patch was overwritten
}

// Lines counts the lines that were added and removed, as git does. A binary file has none.
type Lines struct {
	Added   int `json:"added"`
	Removed int `json:"removed"`
}

// DiffOf returns the changes of the run that an epic is part of. With stat, the patch is only git's summary.
func DiffOf(ctx context.Context, workspace string, of epic.Summary, stat bool) (d Diff, err error) {
	h, err := open(ctx, workspace, of)
	if err != nil {
		return d, err
	}
	defer h.close()
	d.Changes, err = h.changes(ctx)
	if err != nil || len(d.Files) == 0 {
		return d, err
	}
	var learning errgroup.Group
	var masker secret.Masker
	learning.Go(func() (err error) {
		masker, err = h.masker(d.Changes)
		return err
	})
	var patch strings.Builder
	counts, err := h.patch(ctx, &patch, d.Changes, stat)
	unlearnt := learning.Wait()
	if err != nil {
		return d, err
	}
	if unlearnt != nil {
		return d, fmt.Errorf("cannot learn which secrets to mask: %w", unlearnt)
	}
	for i, f := range d.Files {
		lines := counts[path.Join(string(h.location.Prefix), f.Path)]
		d.Files[i].Lines = &lines
		d.Added += lines.Added
		d.Removed += lines.Removed
	}
	d.Patch = masker.Patch(patch.String())
	d.Masked = d.Patch != patch.String()
	return d, nil
}

// patch writes the changes as git diff does, or with stat as git diff --stat does. It
// applies the attributes that git has built in, such as eol, and runs no filter. It masks nothing.
// It returns the lines of each file, by its path from the top of the repository.
func (h *history) patch(ctx context.Context, w io.Writer, c *Changes, stat bool) (map[string]Lines, error) {
	git := h.at(c.before, h.location.repository())
	g, err := h.newScratch(ctx, h.usesSHA256(git))
	if err != nil {
		return nil, err
	}
	defer g.close()
	// An encoding that a file does not have would stop git.
	attributes := h.smallText(h.at(git, "info/attributes")) + "\n* -filter -working-tree-encoding\n"
	if err := g.put(h.trees, "info/attributes", newFile("attributes", 0, []byte(attributes))); err != nil {
		return nil, err
	}
	var writing errgroup.Group
	var before, after string
	writing.Go(func() (err error) {
		before, err = h.writeTree(g, "before", c.before, c.Files)
		return err
	})
	writing.Go(func() (err error) {
		after, err = h.writeTree(g, "after", c.after, c.Files)
		return err
	})
	if err := writing.Wait(); err != nil {
		return nil, err
	}
	format := "--patch"
	if stat {
		format = "--stat"
	}
	// The attributes of the start decide what is binary, so that a run cannot hide its changes by setting one.
	diff := []string{"diff", "--no-ext-diff", "--no-textconv", "--find-renames"}
	var comparing errgroup.Group
	var numstat strings.Builder
	comparing.Go(func() error {
		return g.stream(w, "before", "", slices.Concat(diff, []string{format, before, after})...)
	})
	comparing.Go(func() error {
		return g.stream(&numstat, "before", "", slices.Concat(diff, []string{"--numstat", "-z", before, after})...)
	})
	err = comparing.Wait()
	return readNumstat(numstat.String()), err
}

// readNumstat reads the output of git diff --numstat -z. A renamed file goes by its new path.
func readNumstat(text string) map[string]Lines {
	counts := map[string]Lines{}
	for text != "" {
		var entry string
		entry, text, _ = strings.Cut(text, "\x00")
		added, entry, _ := strings.Cut(entry, "\t")
		removed, name, _ := strings.Cut(entry, "\t")
		if name == "" { // the old and the new path follow
			_, text, _ = strings.Cut(text, "\x00")
			name, text, _ = strings.Cut(text, "\x00")
		}
		var lines Lines
		lines.Added, _ = strconv.Atoi(added) // a binary file has dashes
		lines.Removed, _ = strconv.Atoi(removed)
		counts[name] = lines
	}
	return counts
}

// writeTree has git make a tree of the changed files of one side, "before" or "after". It first writes them to a
// folder of that name, with the .gitattributes files above them.
func (h *history) writeTree(g *scratch, side string, root *node, files []File) (string, error) {
	if err := os.Mkdir(g.path(side), 0o700); err != nil {
		return "", err
	}
	work := h.at(root, workName)
	prefix := string(h.location.Prefix)
	var names strings.Builder
	var err error
	written := map[string]bool{}
	put := func(name string, n *node) {
		if !written[name] && err == nil {
			written[name] = true
			err = g.put(h.trees, path.Join(side, name), n)
		}
	}
	for _, f := range files {
		n := f.before
		if side == "after" {
			n = f.after
		}
		if f.Ignored || f.Omitted || !n.is(file) && !n.is(link) {
			continue
		}
		put(path.Join(prefix, f.Path), n)
		names.WriteString(path.Join(prefix, f.Path) + "\x00")
		for dir := f.Path; dir != "."; {
			dir = path.Dir(dir)
			if name := path.Join(dir, ".gitattributes"); h.at(work, name).is(file) {
				put(path.Join(prefix, name), h.at(work, name))
			}
		}
	}
	for dir := prefix; dir != "" && dir != "."; {
		dir = path.Dir(dir)
		name := path.Join(dir, ".gitattributes")
		put(name, newFile(".gitattributes", 0, []byte(readSmall(path.Join(h.location.top(), name)))))
	}
	if err := errors.Join(err, h.failure()); err != nil {
		return "", err
	}
	indexed, err := g.withIndex(h.trees, nil)
	if err != nil {
		return "", err
	}
	if err := indexed.stream(io.Discard, side, names.String(), "-c", "core.looseCompression=0", "update-index", "--add", "-z", "--stdin"); err != nil {
		return "", err
	}
	return indexed.line("", "write-tree")
}

// A fingerprint finds one of the run's secrets in a file without storing the secret. By the time of a diff there
// may be no other way to know it, as with one that --var gave.
type fingerprint struct {
	Length int    `json:"length"`
	Clue   uint16 `json:"clue"` // a rolling hash, which rules out most offsets cheaply
	Salt   string `json:"salt"`
	Digest []byte `json:"digest"`
}

const clueBase = 257

func fingerprints(secrets []string) (prints []fingerprint) {
	for _, value := range secrets {
		p := fingerprint{Length: len(value), Salt: rand.Text()}
		for _, b := range []byte(value) {
			p.Clue = p.Clue*clueBase + uint16(b)
		}
		p.Digest = p.digest([]byte(value))
		prints = append(prints, p)
	}
	return prints
}

func (p fingerprint) digest(value []byte) []byte {
	sum := sha256.Sum256(append([]byte(p.Salt), value...))
	return sum[:]
}

// in returns the secret if text has it, and otherwise "".
func (p fingerprint) in(text []byte) string {
	var clue, oldest uint16 = 0, 1
	for i, b := range text {
		clue = clue*clueBase + uint16(b)
		if i < p.Length {
			oldest *= clueBase
		} else {
			clue -= oldest * uint16(text[i-p.Length])
		}
		if start := i + 1 - p.Length; start >= 0 && clue == p.Clue && bytes.Equal(p.digest(text[start:i+1]), p.Digest) {
			return string(text[start : i+1])
		}
	}
	return ""
}

// masker returns a Masker for the secrets of the run, and for those in the .env files on both sides of its
// changes.
func (h *history) masker(c *Changes) (secret.Masker, error) {
	masker, err := account.Masker()
	if err != nil {
		return masker, err
	}
	for _, e := range h.epics {
		journal.LearnSecrets(masker, e)
	}
	for _, root := range []*node{c.before, c.after, c.end} {
		h.walk("", h.at(root, workName), func(name string, n *node) {
			if n.is(file) && secret.IsDotenv(name) {
				masker.LearnDotenv(h.smallText(n))
			}
		})
	}
	var prints []fingerprint
	for _, s := range h.spans {
		prints = append(prints, s.Secrets...)
	}
	for _, f := range c.Files {
		if f.Ignored || len(prints) == 0 {
			continue
		}
		for _, text := range [][]byte{h.read(f.before), h.read(f.after)} {
			for _, p := range prints {
				masker.Learn(p.in(text))
			}
		}
	}
	return masker, h.failure()
}
