package safegit

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"hmz.local/sdk/plugin/failure"
)

// largestPointer is the size that Git LFS keeps its pointer files under.
const largestPointer = 1024

// pointedAt returns the id of the object that an LFS pointer names, or "" for any other text.
func pointedAt(text string) string {
	_, oid, found := strings.Cut(text, "\noid sha256:")
	oid, _, _ = strings.Cut(oid, "\n")
	if !found || !strings.HasPrefix(text, "version https://git-lfs.github.com/spec/") || len(oid) != 64 || !isObjectID(oid) {
		return ""
	}
	return oid
}

// takeLargeFile copies the object that a file points at into the scratch, and searches it on the way. So git-lfs
// sends what was searched, and never works in a folder that an agent can write. It returns "" for an ordinary file.
func (r *Repo) takeLargeFile(ctx context.Context, pointer, where string, search *search) (oid string, err error) {
	if oid = pointedAt(pointer); oid == "" {
		return "", nil
	}
	storage, _ := r.ask(ctx, "config", "--get", "lfs.storage") // it fails if that is not set
	if !filepath.IsAbs(storage) {
		storage = filepath.Join(r.commonDir, cmp.Or(storage, "lfs"))
	}
	if _, err := os.Stat(storage); errors.Is(err, fs.ErrNotExist) {
		return "", nil // the repository does not use LFS, so the file only looks like a pointer
	}
	name := filepath.Join("objects", oid[:2], oid[2:4], oid)
	lacking := failure.New(failure.NotFound, "%s is in Git LFS, and the repository lacks its content; run `git lfs fetch --all`, and try again", where)
	source, err := os.OpenFile(filepath.Join(storage, name), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", lacking
	}
	defer source.Close()
	if info, err := source.Stat(); err != nil || !info.Mode().IsRegular() {
		return "", lacking
	}

	name = filepath.Join(r.scratch, "lfs", name)
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return "", err
	}
	target, err := os.Create(name)
	if err != nil {
		return "", err
	}
	digest := sha256.New()
	err = search.in(io.TeeReader(source, io.MultiWriter(target, digest)), where)
	if err := errors.Join(err, target.Close()); err != nil {
		return "", err
	}
	if fmt.Sprintf("%x", digest.Sum(nil)) != oid {
		return "", lacking
	}
	return oid, nil
}

// checkLFSServer refuses a commit that keeps its large files on a server of their own. An agent could name any.
func (r *Repo) checkLFSServer(ctx context.Context, commit string) error {
	named, _ := r.git(ctx, "config", "--no-includes", "--blob", commit+":.lfsconfig", "--get-regexp", `url$`) // it fails if there is none
	if named != "" {
		return failure.New(failure.Unsupported, ".lfsconfig names a server for large files, and hmz sends nothing but to the forge; push the branch yourself, and try again")
	}
	return nil
}

// PushLFS sends the objects that [Repo.Inspect] has returned.
func (r *Repo) PushLFS(ctx context.Context, oids []string) error {
	for len(oids) > 0 {
		batch := oids[:min(len(oids), 200)]
		oids = oids[len(batch):]
		_, err := r.git(ctx, append([]string{"lfs", "push", "--object-id", remoteName}, batch...)...)
		if statusOf(err) != 0 && mentions(err.Error(), "is not a git command") {
			return failure.New(failure.Missing, "the work has files in Git LFS, and git-lfs is not on PATH; install it")
		}
		if err != nil {
			return r.explain("send the LFS files to", err)
		}
	}
	return nil
}
