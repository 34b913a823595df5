package account

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/fsutil/atomicfile"
	"hmz.local/core/internal/fsutil/textfile"
)

const (
	fileName  = "provider.json"
	sizeLimit = 1 << 20
)

func storeRoot() (string, error) {
	home, err := paths.Home()
	return filepath.Join(home, "providers"), err
}

func folderOf(cli, name string) (string, error) {
	if !paths.IsName(cli) {
		return "", fmt.Errorf("%.100q cannot name a CLI; write CLI@NAME", cli)
	}
	root, err := storeRoot()
	return filepath.Join(root, cli, name), cmp.Or(CheckName(name), err)
}

func storedNames() map[string][]string {
	names := map[string][]string{}
	root, err := storeRoot()
	if err != nil {
		return names
	}
	files, _ := fs.Glob(os.DirFS(root), "*/*/"+fileName) // the pattern is sound
	for _, file := range files {
		dir := filepath.Dir(file)
		if cli, name := filepath.Dir(dir), filepath.Base(dir); paths.IsName(cli) && paths.IsName(name) {
			names[cli] = append(names[cli], name)
		}
	}
	return names
}

func read(cli, name string) (a Account, err error) {
	dir, err := folderOf(cli, name)
	if err != nil {
		return a, err
	}
	path := filepath.Join(dir, fileName)
	text, err := textfile.Read(path, sizeLimit)
	if errors.Is(err, fs.ErrNotExist) {
		return a, fmt.Errorf("%s has %w %q", cli, ErrUnknown, name)
	} else if err != nil {
		return a, err
	}
	if err := json.Unmarshal(text, &a); err != nil {
		return Account{}, fmt.Errorf("%s%s; mend it, or remake it with `hmz account add %s@%s --replace`", path, jsonFault(text, err), cli, name)
	}
	a.CLI, a.Name, a.Way, a.stored = cli, name, cmp.Or(a.Way, FreeWay), true
	return a, nil
}

// jsonFault says where a file is wrong without quoting it, as the parser would.
func jsonFault(text []byte, err error) string {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Sprintf(": %s has the wrong type", cmp.Or(mismatch.Field, "the whole"))
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		text = text[:syntax.Offset]
	}
	return fmt.Sprintf(":%d: this is not JSON", 1+bytes.Count(text, []byte("\n")))
}

func write(dir string, a Account) error {
	if a.Env == nil {
		a.Env = map[string]string{}
	}
	a.Args = append([]string{}, a.Args...)
	text, err := json.MarshalIndent(a, "", "  ")
	if err == nil && len(text) >= sizeLimit {
		err = fmt.Errorf("%s would be over the limit of %d MiB", a, sizeLimit>>20)
	}
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return err
	}
	path := filepath.Join(dir, fileName)
	if err := os.Chmod(path, 0o600); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	forgetModels(a.CLI, a.Name)
	return atomicfile.Write(path, append(text, '\n'), 0o600)
}
