package main

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
)

// sourcePrefix begins the variables that carry the client to boot.py, one file in each. A
// read-only fence has no place to unpack it to. Linux allows a variable 128 KiB.
const sourcePrefix = "HMZ_CLIENT_FILE_"

// marker is the file by which writeClient knows a folder that it wrote.
const marker = "py.typed"

const markerText = "# Written by `hmz-runner-python client`, which replaces this whole folder.\n"

//go:embed all:client/hmz
var client embed.FS

//go:embed boot.py
var bootSource string

// A sourceFile is one module of the client. Its name starts with "hmz/".
type sourceFile struct{ name, text string }

func sourceFiles() ([]sourceFile, error) {
	var files []sourceFile
	err := fs.WalkDir(client, "client", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".py" {
			return err
		}
		text, err := client.ReadFile(name)
		files = append(files, sourceFile{name: strings.TrimPrefix(name, "client/"), text: string(text)})
		return err
	})
	return files, err
}

// becomeClient replaces this process with a Python that runs the client. It returns only if that fails.
func becomeClient(python string, args []string) error {
	files, err := sourceFiles()
	if err != nil {
		return err
	}
	env := os.Environ()
	for i, file := range files {
		env = append(env, fmt.Sprintf("%s%d=%s\n%s", sourcePrefix, i, file.name, file.text))
	}
	// -P keeps the workspace off the import path, and -B keeps bytecode out of a flow's folder.
	argv := append([]string{python, "-P", "-B", "-X", "utf8", "-c", bootSource}, args...)
	err = syscall.Exec(python, argv, env)
	return fmt.Errorf("cannot start %s: %w; set %s to another Python", python, err, pythonVariable)
}

// writeClient writes the package into dir. It replaces a copy of its own, and nothing else.
func writeClient(dir string) error {
	files, err := sourceFiles()
	if err != nil {
		return err
	}
	root := filepath.Join(dir, "hmz")
	if _, err := os.Lstat(root); !errors.Is(err, fs.ErrNotExist) {
		if text, _ := os.ReadFile(filepath.Join(root, marker)); string(text) != markerText {
			return fmt.Errorf("%s is there already, and this command did not write it; remove it, or name another folder", root)
		}
	}
	if err := os.RemoveAll(root); err != nil {
		return err
	}
	// The marker goes first, so that a copy that was cut short can be replaced.
	for _, file := range append([]sourceFile{{name: "hmz/" + marker, text: markerText}}, files...) {
		target := filepath.Join(dir, file.name)
		if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(target, []byte(file.text), 0o644); err != nil {
			return err
		}
	}
	_, err = fmt.Println(root)
	return err
}
