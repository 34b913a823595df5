// Package scaffold writes the Go module of a new adapter, and links such a module to the SDK.
//
// The SDK is not published. So a module's go.mod replaces it with ./.sdk, a link that git
// ignores, which leads to a copy in the user's data folder or to a checkout of hmz.
package scaffold

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/config/paths"
	"hmz.local/sdk/plugin"
)

const (
	sdkModule = "hmz.local/sdk/plugin"
	sdkLink   = ".sdk"
	// starter is both the template's folder in the SDK and its adapter's name.
	starter = "starter"

	replaceLine = "replace " + sdkModule + " => ./" + sdkLink
	goModEnding = "\nrequire " + sdkModule + " v0.0.0\n\n" +
		"// " + sdkLink + " is a link that git ignores. After a clone, `hmz plugin sdk` makes it again.\n" +
		replaceLine + "\n"
)

// Adapter writes the module for the adapter name into a new folder under parent,
// and returns that folder. checkout is as for [Link].
func Adapter(parent, name, checkout string) (dir string, err error) {
	if !plugin.ValidName(name) {
		return "", fmt.Errorf("%q cannot name an adapter; use lower-case letters, digits, - and _, starting with a letter", name)
	}
	sdk, err := provideSDK(checkout)
	if err != nil {
		return "", err
	}
	files, err := moduleFiles(name, sdk)
	if err != nil {
		return "", err
	}
	dir = filepath.Join(parent, plugin.BinaryPrefix+name)
	err = os.Mkdir(dir, 0o777)
	if errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("%s already exists; move it, or choose another name", dir)
	}
	if err != nil {
		return "", err
	}
	err = writeAll(dir, files)
	if err == nil {
		err = os.Symlink(sdk, filepath.Join(dir, sdkLink))
	}
	if err != nil {
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	return dir, nil
}

// Link points the adapter's module in dir at the SDK of a checkout of hmz or, if checkout
// is "", at the SDK that this hmz was built with. It returns the SDK's folder.
func Link(dir, checkout string) (sdk string, err error) {
	goMod, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	if err != nil {
		return "", fmt.Errorf("%w; run this in the folder of an adapter that `hmz plugin new` wrote", err)
	}
	if !strings.Contains(string(goMod), sdkModule+" => ./"+sdkLink) {
		return "", fmt.Errorf("go.mod does not take the SDK from %s; give it the line `%s`, and have git ignore %[1]s", sdkLink, replaceLine)
	}
	link := filepath.Join(dir, sdkLink)
	if info, err := os.Lstat(link); err == nil && info.Mode().Type() != fs.ModeSymlink {
		return "", fmt.Errorf("%s is not a link, so hmz leaves it alone; move it away first", link)
	}
	sdk, err = provideSDK(checkout)
	if err != nil {
		return "", err
	}
	if err := os.Remove(link); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	return sdk, os.Symlink(sdk, link)
}

// moduleFiles returns the starter of the SDK in the folder sdk, renamed, as each file's content by its path.
func moduleFiles(name, sdk string) (map[string]string, error) {
	source, err := readAll(os.DirFS(sdk))
	if err != nil {
		return nil, err
	}
	// With the SDK's requirements and sums, the module builds with no `go mod tidy`.
	files := map[string]string{
		".gitignore": "/" + sdkLink + "\n/" + plugin.BinaryPrefix + name + "\n",
		"go.sum":     source["go.sum"],
		"go.mod":     strings.Replace(source["go.mod"], sdkModule, plugin.BinaryPrefix+name, 1) + goModEnding,
	}
	for file, content := range source {
		if base, ok := strings.CutPrefix(file, starter+"/"); ok {
			files[base] = strings.ReplaceAll(content, starter, name)
		}
	}
	return files, nil
}

// provideSDK returns the absolute path of the SDK that [Link] describes.
// A checkout may be named by its root, or by the SDK's own folder.
func provideSDK(checkout string) (string, error) {
	if checkout == "" {
		return unpackSDK()
	}
	for _, dir := range []string{filepath.Join(checkout, "sdk", "plugin"), checkout} {
		if _, err := os.Stat(filepath.Join(dir, starter, "main.go")); err == nil {
			return filepath.Abs(dir)
		}
	}
	return "", fmt.Errorf("%s holds no adapter SDK; name a checkout of hmz, or leave out --sdk", checkout)
}

// unpackSDK writes the SDK that hmz was built with to a folder named after its digest, so that
// an update of hmz changes no module's SDK. The folder is not in hmz's home, because the
// fence hides that from an agent that works on the adapter.
func unpackSDK() (string, error) {
	files, err := readAll(plugin.Source())
	if err != nil {
		return "", err
	}
	digest := sha256.New()
	for _, file := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(digest, "%s\x00%s\x00", file, files[file])
	}
	data := os.Getenv("XDG_DATA_HOME")
	if !filepath.IsAbs(data) {
		data, err = paths.Expand("~/.local/share")
		if err != nil {
			return "", err
		}
	}
	dir := filepath.Join(data, "hmz", "sdk", fmt.Sprintf("%.6x", digest.Sum(nil)))
	return dir, writeAll(dir, files)
}

// readAll returns the content of each of an SDK's files by its path. Of the tests
// it keeps only the starter's conformance test.
func readAll(sdk fs.FS) (map[string]string, error) {
	files := map[string]string{}
	err := fs.WalkDir(sdk, ".", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == "testdata":
			return fs.SkipDir
		case entry.IsDir(), strings.HasPrefix(entry.Name(), "."):
			return nil
		case strings.HasSuffix(file, "_test.go") && file != starter+"/main_test.go":
			return nil
		}
		content, err := fs.ReadFile(sdk, file)
		files[file] = string(content)
		return err
	})
	return files, err
}

// writeAll writes those of files that are missing from dir, or differ there.
func writeAll(dir string, files map[string]string) error {
	for file, content := range files {
		file = filepath.Join(dir, file)
		if present, err := os.ReadFile(file); err == nil && string(present) == content {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(file, []byte(content), 0o666); err != nil {
			return err
		}
	}
	return nil
}
