package environment

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	"hmz.local/core/internal/fsutil/bundle"
)

// largestPointer is the size that Git LFS keeps its pointer files under.
const largestPointer = 1024

// fetchLFS copies the Git LFS objects that the changes from base to tree point at.
// They lie beside git's own objects, so no pack carries them.
func (r *repository) fetchLFS(ctx context.Context, from *repository, base, tree string) error {
	if from.env.Machine == r.env.Machine && from.commonDir == r.commonDir {
		return nil
	}
	source := from.lfsObjects(ctx)
	if !from.env.Exists(source) {
		return nil
	}
	oids, err := from.lfsPointers(ctx, base, tree)
	if err != nil {
		return err
	}
	target := r.lfsObjects(ctx)
	var missing []string
	for _, oid := range oids {
		name := path.Join(oid[:2], oid[2:4], oid)
		if has, _ := r.env.has(target, name); !has { // the folder itself may be missing
			missing = append(missing, name)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	if err := r.shell(ctx, `mkdir -p "$1"`, target); err != nil {
		return err
	}
	// One that the source lacks too is for git-lfs to download.
	if _, err := from.env.At(source, false).carryTo(ctx, r.env.At(target, false), bundle.Choice{Names: missing}); err != nil {
		return fmt.Errorf("copying its LFS objects: %w", err)
	}
	return nil
}

func (r *repository) lfsObjects(ctx context.Context) string {
	storage, _ := r.line(ctx, "config", "--get", "lfs.storage") // it fails if that is not set
	if storage == "" {
		storage = "lfs"
	}
	if !path.IsAbs(storage) {
		storage = path.Join(r.commonDir, storage)
	}
	return path.Join(storage, "objects")
}

// lfsPointers returns the ids of the objects that the changed files point at.
func (r *repository) lfsPointers(ctx context.Context, base, tree string) (oids []string, err error) {
	changes, err := r.changes(ctx, base, tree)
	if err != nil {
		return nil, err
	}
	var blobs, small []string
	for _, c := range changes {
		if c.after().isRegular() {
			blobs = append(blobs, c.newID)
		}
	}
	sizes, err := r.fed(blobs, "\n").line(ctx, "cat-file", "--batch-check=%(objectname) %(objectsize)")
	if err != nil {
		return nil, err
	}
	for line := range strings.SplitSeq(sizes, "\n") {
		id, text, _ := strings.Cut(line, " ")
		if size, err := strconv.Atoi(text); err == nil && size < largestPointer {
			small = append(small, id)
		}
	}
	contents, err := r.fed(small, "\n").line(ctx, "cat-file", "--batch")
	for _, match := range regexp.MustCompile(`(?m)^oid sha256:([0-9a-f]{64})$`).FindAllStringSubmatch(contents, -1) {
		oids = append(oids, match[1])
	}
	return oids, err
}
