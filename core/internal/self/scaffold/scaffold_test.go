package scaffold

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const checkout = "../../../.."

func newAdapter(t *testing.T, checkout string) (dir, sdk string) {
	t.Helper()
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	dir, err := Adapter(t.TempDir(), "mine", checkout)
	if err != nil {
		t.Fatal(err)
	}
	sdk, err = os.Readlink(filepath.Join(dir, sdkLink))
	if err != nil {
		t.Fatal(err)
	}
	return dir, sdk
}

// A package that the SDK's embed patterns miss would be lost.
func TestCopyHasAllOfTheSDK(t *testing.T) {
	_, copied := newAdapter(t, "")
	sdk, err := readAll(os.DirFS(checkout + "/sdk/plugin"))
	if err != nil {
		t.Fatal(err)
	}
	for file := range sdk {
		wanted := !strings.HasPrefix(file, "hmztest/") && !strings.HasPrefix(file, "host/known/")
		if _, err := os.Stat(filepath.Join(copied, file)); wanted != (err == nil) {
			t.Errorf("%s should be in the copy: %t, but the error is %v", file, wanted, err)
		}
	}
}

func TestModuleIsAHandfulOfFiles(t *testing.T) {
	sdk, _ := filepath.Abs(checkout + "/sdk/plugin")
	for _, given := range []string{"", checkout, sdk} {
		dir, linked := newAdapter(t, given)
		if (linked == sdk) != (given != "") {
			t.Errorf("with the checkout %q, the link leads to %s", given, linked)
		}
		var names []string
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		if got := strings.Join(names, " "); got != ".gitignore .sdk go.mod go.sum main.go main_test.go session.go standin.go" {
			t.Errorf("the module holds %s", got)
		}
		files, err := readAll(os.DirFS(dir))
		if err != nil || !strings.Contains(files["main.go"], `"hmz-plugin-mine"`) || strings.Contains(files["go.mod"], linked) {
			t.Errorf("%v; want the starter renamed, and no path of this machine:\n%s%s", err, files["go.mod"], files["main.go"])
		}
	}
}

func TestLinkRestoresTheSDK(t *testing.T) {
	dir, sdk := newAdapter(t, "")
	for _, lost := range []string{filepath.Join(dir, sdkLink), sdk, filepath.Join(sdk, "spec.go")} {
		if err := os.RemoveAll(lost); err != nil {
			t.Fatal(err)
		}
		linked, err := Link(dir, "")
		if _, statErr := os.Stat(filepath.Join(dir, sdkLink, "spec.go")); err != nil || statErr != nil || linked != sdk {
			t.Errorf("without %s: got %s, %v, %v", lost, linked, err, statErr)
		}
	}
}

func TestLinkRefusals(t *testing.T) {
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	for want, files := range map[string]map[string]string{
		"in the folder of an adapter": {},
		replaceLine:                   {"go.mod": "replace " + sdkModule + ` => "./sdk"`},
		"is not a link":               {"go.mod": replaceLine, sdkLink: "mine"},
	} {
		dir := t.TempDir()
		if err := writeAll(dir, files); err != nil {
			t.Fatal(err)
		}
		if _, err := Link(dir, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	parent := t.TempDir()
	if err := os.Mkdir(filepath.Join(parent, "hmz-plugin-taken"), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ name, checkout, want string }{
		{"taken", "", "already exists"},
		{"../up", "", "cannot name an adapter"},
		{"Mine", "", "lower-case"},
		{"mine", parent, "holds no adapter SDK"},
	} {
		if _, err := Adapter(parent, c.name, c.checkout); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
	if left, _ := filepath.Glob(parent + "/*/*"); len(left) > 0 {
		t.Errorf("a refusal wrote %q", left)
	}
}
