// Package scaffold writes a new adapter's module: the SDK's starter adapter,
// under another name.
package scaffold

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"hmz.local/sdk/plugin"
)

const (
	sdkModule = "hmz.local/sdk/plugin"
	// starter is both the template's folder in the SDK and its adapter's name.
	starter = "starter"
)

// Adapter writes the module for the adapter name into a new folder under parent,
// and returns that folder. The module builds on the SDK of the checkout, or, if
// that is "", on a copy of the SDK that hmz was built with.
func Adapter(parent, name, checkout string) (dir string, err error) {
	if !plugin.ValidName(name) {
		return "", fmt.Errorf("%q cannot name an adapter; use lower-case letters, digits, - and _, starting with a letter", name)
	}
	files, err := moduleFiles(name, checkout)
	if err != nil {
		return "", err
	}
	dir = filepath.Join(parent, plugin.BinaryPrefix+name)
	if err := os.Mkdir(dir, 0o777); errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("%s already exists; move it, or choose another name", dir)
	} else if err != nil {
		return "", err
	}
	for file, content := range files {
		file = filepath.Join(dir, file)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o777), os.WriteFile(file, []byte(content), 0o666)); err != nil {
			return "", errors.Join(err, os.RemoveAll(dir))
		}
	}
	return dir, nil
}

// moduleFiles returns the content of each file by its path.
func moduleFiles(name, checkout string) (map[string]string, error) {
	source, where := plugin.Source(), "./sdk"
	if checkout != "" {
		var err error
		if where, err = findSDK(checkout); err != nil {
			return nil, err
		}
		source = os.DirFS(where)
	}
	sdk, err := readAll(source)
	if err != nil {
		return nil, err
	}
	// With the SDK's requirements and sums, the module builds with no `go mod tidy`.
	files := map[string]string{
		"go.sum": sdk["go.sum"],
		"go.mod": strings.Replace(sdk["go.mod"], sdkModule, plugin.BinaryPrefix+name, 1) +
			fmt.Sprintf("\nrequire %s v0.0.0\n\nreplace %[1]s => %s\n", sdkModule, strconv.Quote(where)),
	}
	for file, content := range sdk {
		base, isTemplate := strings.CutPrefix(file, starter+"/")
		switch isTest := strings.HasSuffix(file, "_test.go"); {
		case isTemplate && (!isTest || base == "main_test.go"):
			files[base] = strings.ReplaceAll(content, starter, name)
		case !isTest && checkout == "":
			files[path.Join(where, file)] = content
		}
	}
	return files, nil
}

// findSDK takes the root of a checkout, or the SDK's own folder.
func findSDK(checkout string) (string, error) {
	for _, dir := range []string{filepath.Join(checkout, "sdk", "plugin"), checkout} {
		if _, err := os.Stat(filepath.Join(dir, starter, "main.go")); err == nil {
			return filepath.Abs(dir)
		}
	}
	return "", fmt.Errorf("%s holds no adapter SDK; name a checkout of hmz, or leave out --sdk", checkout)
}

func readAll(source fs.FS) (map[string]string, error) {
	files := map[string]string{}
	return files, fs.WalkDir(source, ".", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == "testdata":
			return fs.SkipDir
		case entry.IsDir(), strings.HasPrefix(entry.Name(), "."):
			return nil
		}
		content, err := fs.ReadFile(source, file)
		files[file] = string(content)
		return err
	})
}
