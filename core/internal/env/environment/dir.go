package environment

import (
	"archive/tar"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"

	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin/failure"
)

func ReadRegular(dir fs.FS, name string) (string, error) {
	file, err := dir.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return "", errors.Join(err, errors.New("it is not a regular file"))
	}
	content, err := io.ReadAll(io.LimitReader(file, maxRead+1))
	if len(content) > maxRead {
		return "", failure.New(failure.Limit, "it is larger than %d MiB; take a part of it with exec()", maxRead>>20)
	}
	return string(content), err
}

// IsFile reports whether name is a file or a link, with only real folders above it.
func IsFile(dir fs.ReadLinkFS, name string) bool {
	for parent := path.Dir(name); parent != "."; parent = path.Dir(parent) {
		info, err := dir.Lstat(parent)
		if err != nil || !info.IsDir() {
			return false
		}
	}
	info, err := dir.Lstat(name)
	return err == nil && (info.Mode().IsRegular() || info.Mode()&fs.ModeSymlink != 0)
}

// FilesAmong returns those of some paths that are files or links, with only real folders above
// them. It asks once for each depth, since every question to another machine is a round trip.
func FilesAmong(dir machine.Dir, names []string) (map[string]bundle.Entry, error) {
	wanted, below := map[string]bool{}, map[string][]string{}
	known := map[string]bool{".": true, "/": true}
	for _, name := range names {
		wanted[name] = true
		for ; !known[name]; name = path.Dir(name) {
			known[name] = true
			below[path.Dir(name)] = append(below[path.Dir(name)], name)
		}
	}
	found := map[string]bundle.Entry{}
	for level := below["."]; len(level) > 0; {
		entries, err := dir.List(bundle.Choice{Names: level, Exact: true, AnyLink: true})
		if err != nil {
			return nil, err
		}
		level = nil
		for _, e := range entries {
			if e.Type == tar.TypeDir {
				level = append(level, below[e.Name]...)
				delete(below, e.Name) // the next list has it again, as a parent
			} else if wanted[e.Name] {
				found[e.Name] = e
			}
		}
	}
	return found, nil
}

// DigestOf returns "" for a file that cannot be read.
func DigestOf(dir fs.FS, name string) string {
	file, err := dir.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return ""
	}
	return string(sum.Sum(nil))
}

// IsUnusualMode reports whether permissions are other than those that git gives under a common umask.
func IsUnusualMode(mode int64) bool {
	return !slices.Contains([]int64{0o644, 0o664, 0o755, 0o775}, mode)
}
