// Package login lends the files that a CLI signs in with to another machine, and
// takes back those that change there, as a token does when it rotates.
package login

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"hmz.local/core/internal/fsutil/atomicfile"
	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine"
)

// maxFile bounds a file that is taken back.
const maxFile = 1 << 20

// A Path is a file or a folder of a sign-in.
type Path struct {
	Local  string
	Remote string // relative to the folder that the sign-in is lent in
	// OneWay marks a path that also holds settings. It is never taken back,
	// since the CLI on this machine would run whatever those settings say.
	OneWay bool
}

// Paths are all that make up one sign-in.
type Paths []Path

// Read returns the sign-in's regular files, under their remote names. It skips what it cannot read.
func (p Paths) Read() (files []bundle.File) {
	for _, root := range p {
		_ = filepath.WalkDir(root.Local, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				if data, err := os.ReadFile(name); err == nil { //nolint:gosec // the walk has seen that it is no link
					files = append(files, bundle.File{Name: root.Remote + name[len(root.Local):], Data: data, Mode: 0o600})
				}
			}
			return nil
		})
	}
	return files
}

// A Loan is a sign-in that lies in a folder of another machine.
type Loan struct {
	paths  Paths
	to     machine.Machine
	folder string
	agreed map[string][]byte // by remote name, the content that both machines last had
}

// Lend copies the sign-in into a folder of a machine. The caller removes that folder.
// Lend returns a loan even with an error, since some files may have arrived.
func (p Paths) Lend(to machine.Machine, folder string) (*Loan, error) {
	l := &Loan{paths: p, to: to, folder: folder, agreed: map[string][]byte{}}
	files := p.Read()
	for _, file := range files {
		l.agreed[file.Name] = file.Data
	}
	return l, machine.WriteFiles(to, folder, files)
}

// TakeBack writes to this machine the files that have changed on the other.
// A file that has changed on both stays as it is here, and is an error.
func (l *Loan) TakeBack() error {
	dir, err := l.to.OpenDir(l.folder)
	if err != nil {
		return err
	}
	defer dir.Close()
	var faults []error
	for _, root := range l.paths {
		entries, err := dir.List(bundle.Choice{Names: []string{root.Remote}, AnyLink: true})
		faults = append(faults, err)
		for _, entry := range entries {
			// The other machine names the entries, and must not choose a file outside the sign-in.
			rest, inside := strings.CutPrefix(entry.Name+"/", root.Remote+"/")
			safe := inside && filepath.IsLocal(entry.Name) && path.Clean(entry.Name) == entry.Name
			if safe && !root.OneWay && entry.Size > 0 && entry.Size <= maxFile {
				faults = append(faults, l.takeFile(dir, entry.Name, filepath.Join(root.Local, rest)))
			}
		}
	}
	return errors.Join(faults...)
}

func (l *Loan) takeFile(dir fs.FS, name, local string) error {
	file, err := dir.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	now, err := io.ReadAll(io.LimitReader(file, maxFile))
	was := l.agreed[name]
	halfWritten := len(now) == 0 || json.Valid(was) && !json.Valid(now)
	if err != nil || halfWritten || bytes.Equal(now, was) {
		return err
	}
	if ours, _ := os.ReadFile(local); !bytes.Equal(ours, was) {
		return fmt.Errorf("%s has changed here too, and is kept", local)
	}
	if err := os.MkdirAll(filepath.Dir(local), 0o700); err != nil {
		return err
	}
	if err := atomicfile.Write(local, now, 0o600); err != nil {
		return err
	}
	l.agreed[name] = now
	return nil
}
