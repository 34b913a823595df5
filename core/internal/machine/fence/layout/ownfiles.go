package layout

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/machine/fence"
)

// maxOwnFile is how much of one of a CLI's files is read.
const maxOwnFile = 16 << 20

// An OwnFile is one of the user's files of settings, variables or sign-ins for a CLI.
type OwnFile struct {
	Path, Text string
	Entry      string // of the manifest, which is the file, the folder above it, or the file that it backs up
	// SignIn says that the CLI writes the file, as when it renews a token.
	SignIn bool
	// Original, unless "", is the file that this is a backup of.
	Original string
	// NoCopy says that no copy may be made from Text. Either that is only the start of the file, or
	// the path leads through a link that an agent could have made, perhaps to a file that the fence hides.
	NoCopy bool
}

// OwnSettings returns the user's files of settings for the CLI, which are some of [Places.OwnFiles].
func (p Places) OwnSettings(workdir string) (files []OwnFile) {
	for _, entry := range p.Config {
		if isProjects(entry) || !isSettingsFormat(entry) {
			continue
		}
		path := p.locate(entry, workdir)
		text := readStart(path, maxOwnFile)
		files = append(files, OwnFile{Path: path, Entry: entry, Text: string(text), NoCopy: len(text) == maxOwnFile})
	}
	return files
}

// OwnFiles returns the files in which the user may have left keys for the CLI, and then their backups.
func (p Places) OwnFiles(workdir string) (files []OwnFile) {
	seen := map[string]bool{}
	add := func(file OwnFile) {
		text := readStart(file.Path, maxOwnFile)
		if len(text) == 0 || seen[fence.Resolved(file.Path)] {
			return
		}
		seen[fence.Resolved(file.Path)] = true
		isGuarded := !file.SignIn && file.Original == ""
		file.Text = string(text)
		file.NoCopy = len(text) == maxOwnFile || !isGuarded && p.isLinked(file, workdir)
		files = append(files, file)
	}
	var named []OwnFile
	for _, entry := range slices.Concat(p.Config, p.Credentials) {
		if isProjects(entry) {
			continue
		}
		file := OwnFile{Path: p.locate(entry, workdir), Entry: entry, SignIn: !slices.Contains(p.Config, entry)}
		if file.SignIn || holdsSettings(file.Path) {
			named = append(named, file)
			add(file)
		}
		for _, file.Path = range filesIn(file.Path, file.SignIn) {
			add(file)
		}
	}
	for _, file := range named {
		for _, backup := range backupsOf(file.Path) {
			add(OwnFile{Path: backup, Entry: file.Entry, Original: file.Path})
		}
	}
	return files
}

// backupsOf returns the files beside path that have its name with a mark, such as config.toml.bak and config.old.toml.
func backupsOf(path string) (backups []string) {
	folder, name := filepath.Split(path)
	extension := filepath.Ext(name)
	stem := strings.TrimSuffix(name, extension)
	entries, _ := os.ReadDir(folder) // most are missing
	for _, entry := range entries {
		other := entry.Name()
		if strings.HasPrefix(other, name) || stem != "" && strings.HasPrefix(other, stem) && filepath.Ext(other) == extension {
			backups = append(backups, folder+other)
		}
	}
	return backups
}

// isLinked reports whether a link below the CLI's folder leads to a file.
func (p Places) isLinked(file OwnFile, workdir string) bool {
	top := filepath.Dir(p.locate(file.Entry, workdir))
	if strings.HasPrefix(file.Entry, "home/") {
		top = Home(p.Home, workdir)
	}
	return fence.Resolved(file.Path) != fence.Resolved(top)+strings.TrimPrefix(file.Path, top)
}

func holdsSettings(path string) bool { return isSettingsFormat(path) || filepath.Ext(path) == ".env" }

// filesIn returns every file in a folder of sign-ins. Of any other folder it returns
// the settings at its top, and the variables of each extension or skill in it.
func filesIn(folder string, ofSignIns bool) (files []string) {
	if ofSignIns {
		_ = fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error { // the function returns no error
			if err == nil && !entry.IsDir() {
				files = append(files, filepath.Join(folder, name))
			}
			return nil
		})
		return files
	}
	entries, _ := os.ReadDir(folder) // most are missing, or files
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if !holdsSettings(path) {
			path = filepath.Join(path, ".env")
		}
		files = append(files, path)
	}
	return files
}
