package environment

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"
)

// A snapshot is a commit of the files. Its parent is a commit of the index, whose
// parent is HEAD, if there was one.
const (
	snapshotRefs = "refs/hmz/snapshots/"
	// snapshotSubject is followed by a time finer than git's own, to sort by.
	snapshotSubject = "hmz snapshot "
	indexSubject    = "hmz index"
)

// Snapshot keeps HEAD, the index and the files at a ref, and changes nothing else.
func (e *Environment) Snapshot(ctx context.Context, name string) (ref string, err error) {
	err = e.inRepository(ctx, "snapshot", func(r *repository) error {
		now := time.Now().UTC()
		ref = snapshotRefs + cmp.Or(name, now.Format("20060102T150405.000Z-")+randomHex(2))
		if err := r.run(ctx, "check-ref-format", ref); statusOf(err) != 0 {
			return fmt.Errorf("%.200q cannot name a snapshot; use a name that a branch could have", name)
		}
		var staged, files string
		if err := r.withIndex(ctx, func(g git) (err error) {
			staged, _ = g.line(ctx, "write-tree") // an index with conflicts has no tree
			files, err = r.addAllButCarried(ctx, g)
			return err
		}); err != nil {
			return err
		}
		commit, err := r.lookUp(ctx, "HEAD")
		if err != nil {
			return err
		}
		if commit, err = r.commitTree(ctx, cmp.Or(staged, files), indexSubject, commit); err != nil {
			return err
		}
		if commit, err = r.commitTree(ctx, files, snapshotSubject+now.Format("2006-01-02T15:04:05.000000000Z"), commit); err != nil {
			return err
		}
		return r.run(ctx, "update-ref", ref, commit)
	})
	return ref, err
}

// Snapshots returns the refs of the repository's snapshots, oldest first.
func (e *Environment) Snapshots(ctx context.Context) (refs []string, err error) {
	err = e.inRepository(ctx, "list the snapshots of", func(r *repository) error {
		listing, err := r.line(ctx, "for-each-ref", "--sort=subject", "--sort=committerdate", "--format=%(refname)", snapshotRefs)
		refs = strings.FieldsFunc(listing, func(r rune) bool { return r == '\n' })
		return err
	})
	return refs, err
}
