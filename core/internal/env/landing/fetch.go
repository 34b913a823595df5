package landing

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"strconv"
	"strings"

	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/fsutil/bundle"
)

// fetch copies the objects of some trees that r lacks. They pass through hmz, so
// the two repositories need not be on one machine.
func fetch(ctx context.Context, r *git.Repo, from *git.Repo, trees ...string) error {
	if from.Env.Machine == r.Env.Machine && from.CommonDir == r.CommonDir {
		return nil
	}
	wanted, err := from.Line(ctx, append([]string{"rev-list", "--objects", "--no-object-names"}, trees...)...)
	if err != nil {
		return err
	}
	answers, err := r.WithInput(strings.Fields(wanted), "\n").Line(ctx, "cat-file", "--buffer", "--batch-check=%(objectname)")
	var missing []string
	for answer := range strings.SplitSeq(answers, "\n") {
		if id, ok := strings.CutSuffix(answer, " missing"); ok {
			missing = append(missing, id)
		}
	}
	if err != nil || len(missing) == 0 {
		return err
	}
	pack, packer := io.Pipe()
	packed := make(chan error)
	go func() {
		err := from.WithInput(missing, "\n").Stream(ctx, packer, "pack-objects", "-q", "--window=0", "--stdout")
		packer.Close()
		packed <- err
	}()
	unpack := r.Runner
	unpack.Input = pack
	err = unpack.Run(ctx, "unpack-objects", "-q")
	pack.Close()
	return errors.Join(err, <-packed)
}

// largestPointer is the size that Git LFS keeps its pointer files under.
const largestPointer = 1024

// fetchLFS copies the Git LFS objects that the changes from base to tree point at.
// They lie beside git's own objects, so no pack carries them.
func fetchLFS(ctx context.Context, r *git.Repo, from *git.Repo, base, tree string) error {
	if from.Env.Machine == r.Env.Machine && from.CommonDir == r.CommonDir {
		return nil
	}
	source := lfsObjects(ctx, from)
	if !from.Env.Exists(source) {
		return nil
	}
	oids, err := lfsPointers(ctx, from, base, tree)
	if err != nil {
		return err
	}
	target := lfsObjects(ctx, r)
	var missing []string
	for _, oid := range oids {
		name := path.Join(oid[:2], oid[2:4], oid)
		if has, _ := r.Env.Has(target, name); !has { // the folder itself may be missing
			missing = append(missing, name)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	if err := r.Shell(ctx, `mkdir -p "$1"`, target); err != nil {
		return err
	}
	// One that the source lacks too is for git-lfs to download.
	if _, err := from.Env.At(source, false).CopyTo(ctx, r.Env.At(target, false), bundle.Choice{Names: missing}); err != nil {
		return fmt.Errorf("copying its LFS objects: %w", err)
	}
	return nil
}

func lfsObjects(ctx context.Context, r *git.Repo) string {
	storage, _ := r.Line(ctx, "config", "--get", "lfs.storage") // it fails if that is not set
	if storage == "" {
		storage = "lfs"
	}
	if !path.IsAbs(storage) {
		storage = path.Join(r.CommonDir, storage)
	}
	return path.Join(storage, "objects")
}

// lfsPointers returns the ids of the objects that the changed files point at.
func lfsPointers(ctx context.Context, r *git.Repo, base, tree string) (oids []string, err error) {
	changes, err := r.Changes(ctx, base, tree)
	if err != nil {
		return nil, err
	}
	var blobs, small []string
	for _, c := range changes {
		if c.After().IsRegular() {
			blobs = append(blobs, c.NewID)
		}
	}
	sizes, err := r.WithInput(blobs, "\n").Line(ctx, "cat-file", "--batch-check=%(objectname) %(objectsize)")
	if err != nil {
		return nil, err
	}
	for line := range strings.SplitSeq(sizes, "\n") {
		id, text, _ := strings.Cut(line, " ")
		if size, err := strconv.Atoi(text); err == nil && size < largestPointer {
			small = append(small, id)
		}
	}
	contents, err := r.WithInput(small, "\n").Line(ctx, "cat-file", "--batch")
	for _, match := range regexp.MustCompile(`(?m)^oid sha256:([0-9a-f]{64})$`).FindAllStringSubmatch(contents, -1) {
		oids = append(oids, match[1])
	}
	return oids, err
}
