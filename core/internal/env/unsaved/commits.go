package unsaved

import (
	"archive/tar"
	"context"
	"crypto/sha1" //nolint:gosec // git names its objects so
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"slices"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/fsutil/bundle"
)

// Commits are what a run knows of the commits, on no ref of a copy, that have the work in it.
type Commits struct {
	// Safe are those that will outlast the copy. A file that one of them wrote need not be saved.
	Safe []string
	// Owed are those whose work the copy has taken over from a removed one. Each is saved, unless the copy's files have all of it.
	Owed []string
}

// versionsIn returns what some commits wrote, by path. A deletion is an empty entry. It
// returns nothing if git fails, so that no file passes for committed.
func versionsIn(ctx context.Context, r *git.Repo, commits []string) map[string][]git.Entry {
	if len(commits) == 0 || r.GitDir == "" {
		return nil
	}
	changes, err := r.ChangesIn(ctx, commits)
	if err != nil {
		return nil
	}
	versions := map[string][]git.Entry{}
	for _, change := range changes {
		versions[change.Path] = append(versions[change.Path], change.After())
	}
	return versions
}

// isAmong reports whether a path of the copy is as in one of the versions, byte for byte. our is the file, or is
// empty if there is none.
func (c *comparison) isAmong(our bundle.Entry, versions []git.Entry) bool {
	return slices.ContainsFunc(versions, func(version git.Entry) bool {
		if our.Name == "" || !version.Exists() {
			return our.Name == "" && !version.Exists()
		}
		return version == c.entryOf(our, len(version.ID))
	})
}

// entryOf returns a file as git would store it with no conversion, or nothing if it cannot be read. digits is the
// length of an ID in the repository.
func (c *comparison) entryOf(our bundle.Entry, digits int) git.Entry {
	sum := sha256.New()
	if digits == 2*sha1.Size {
		sum = sha1.New() //nolint:gosec // as above
	}
	if our.Type == tar.TypeSymlink {
		fmt.Fprintf(sum, "blob %d\x00%s", len(our.Link), our.Link)
		return git.Entry{Mode: "120000", ID: hex.EncodeToString(sum.Sum(nil))}
	}
	file, err := c.copy.Open(our.Name)
	if err != nil {
		return git.Entry{}
	}
	defer file.Close()
	fmt.Fprintf(sum, "blob %d\x00", our.Size)
	if _, err := io.Copy(sum, file); err != nil {
		return git.Entry{}
	}
	mode := "100644"
	if our.Mode&0o100 != 0 {
		mode = "100755"
	}
	return git.Entry{Mode: mode, ID: hex.EncodeToString(sum.Sum(nil))}
}

// notInFiles returns those of some commits that wrote anything which the copy's files lack.
func (c *comparison) notInFiles(ctx context.Context, r *git.Repo, commits []string) []string {
	return slices.DeleteFunc(slices.Clone(commits), func(commit string) bool {
		versions := versionsIn(ctx, r, []string{commit})
		ours, err := environment.FilesAmong(c.copy, slices.Sorted(maps.Keys(versions)))
		for name, wrote := range versions {
			if !c.isAmong(ours[name], wrote) {
				return false
			}
		}
		return err == nil && len(versions) > 0
	})
}
