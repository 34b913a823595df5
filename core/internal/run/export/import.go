package export

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/record/epic"
)

// The limits of an archive, unpacked.
const (
	maxBytes   = 8 << 30
	maxMembers = 200_000
)

// Import reads an archive into an epic of workspace. It checks the whole of it before it writes.
func Import(ctx context.Context, archive io.ReadSeeker, workspace string) (epic.Summary, error) {
	recorded := false
	name, err := eachMember(ctx, archive, func(member string, _ io.Reader) error {
		recorded = recorded || member == records[0]
		return nil
	})
	if err != nil {
		return epic.Summary{}, err
	} else if !recorded {
		return epic.Summary{}, errors.New("it holds no epic.jsonl; give an archive that `hmz epic export` wrote")
	}
	return epic.Import(name, workspace, func(dir string) error {
		// The journal stays out: redacting has changed it, and a stranger's must not be replayed.
		if err := unpack(ctx, archive, dir, func(member string) string {
			if member == journal.FileName || !isRecord(member) {
				return ""
			}
			return member
		}); err != nil {
			return err
		}
		summary, err := epic.Open(dir)
		if err != nil {
			return errors.New("its epic.jsonl does not say how the run began; export it again")
		}
		clis := map[string]string{}
		for _, o := range summary.Sessions {
			clis[o.Name] = o.CLI
		}
		return unpack(ctx, archive, dir, func(member string) string {
			parts := strings.SplitN(member, "/", 3)
			if len(parts) < 3 || parts[0] != "sessions" || !paths.IsName(clis[parts[1]]) {
				return ""
			}
			return path.Join(parts[0], clis[parts[1]], parts[2])
		})
	})
}

func isRecord(member string) bool {
	return slices.ContainsFunc(records, func(pattern string) bool {
		fits, _ := path.Match(pattern, member) // the patterns are sound
		return fits
	})
}

// unpack writes each member under dir, at the path that rename gives. It skips a member for which that is "".
func unpack(ctx context.Context, archive io.ReadSeeker, dir string, rename func(member string) string) error {
	_, err := eachMember(ctx, archive, func(member string, content io.Reader) error {
		if member = rename(member); member == "" {
			return nil
		}
		name := filepath.Join(dir, member)
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			return err
		}
		file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Close())
	})
	return err
}

// eachMember calls do with each file, named from the archive's one folder, and returns that folder.
func eachMember(ctx context.Context, archive io.ReadSeeker, do func(member string, content io.Reader) error) (folder string, err error) {
	if _, err := archive.Seek(0, io.SeekStart); err != nil {
		return "", fmt.Errorf("it cannot be read twice; save it to a file first: %w", err)
	}
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return "", errors.New("it is not a gzipped tar; give an archive that `hmz epic export` wrote")
	}
	in, room := tar.NewReader(unzipped), int64(maxBytes)
	for count := 1; ctx.Err() == nil; count++ {
		header, err := in.Next()
		if errors.Is(err, io.EOF) {
			if _, err = io.CopyN(io.Discard, unzipped, 1<<20); errors.Is(err, io.EOF) { // gzip checks its checksum only at the end
				return folder, nil
			}
			err = errors.Join(err, errors.New("its end is not a tar's"))
		}
		if err != nil {
			return "", fmt.Errorf("it is cut short or damaged (%w); get it again", err)
		}
		name := strings.TrimSuffix(strings.TrimPrefix(header.Name, "./"), "/")
		top, member, _ := strings.Cut(name, "/")
		if folder == "" {
			folder = top
		}
		room -= header.Size
		switch {
		case !fs.ValidPath(name) || top != folder || !paths.IsName(top):
			return "", fmt.Errorf("%.200q lies outside its epic's folder; ask for one that `hmz epic export` wrote", header.Name)
		case header.Typeflag != tar.TypeReg && header.Typeflag != tar.TypeDir:
			return "", fmt.Errorf("%.200q is a link or a device; ask for one that `hmz epic export` wrote", header.Name)
		case room < 0 || count > maxMembers:
			return "", fmt.Errorf("it unpacks to over %d GiB or %d files; look at it with tar instead", maxBytes>>30, maxMembers)
		case header.Typeflag == tar.TypeReg:
			if err := do(member, in); err != nil {
				return "", err
			}
		}
	}
	return "", context.Cause(ctx)
}
