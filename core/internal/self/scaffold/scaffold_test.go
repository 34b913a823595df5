package scaffold

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

const checkout = "../../../.."

// A package that lies deeper than the SDK's embed patterns reach would be lost.
func TestCopyHasAllOfTheSDK(t *testing.T) {
	copied, err := moduleFiles("mine", "")
	if err != nil {
		t.Fatal(err)
	}
	sdk, err := readAll(os.DirFS(checkout + "/sdk/plugin"))
	if err != nil {
		t.Fatal(err)
	}
	for file := range sdk {
		wanted := strings.HasSuffix(file, ".go") && !strings.HasSuffix(file, "_test.go") && !strings.HasPrefix(file, starter)
		if wanted && copied["sdk/"+file] == "" {
			t.Errorf("the copy lacks %s", file)
		}
	}
}

func TestOnACheckout(t *testing.T) {
	sdk, _ := filepath.Abs(checkout + "/sdk/plugin")
	for _, given := range []string{checkout, sdk} {
		dir, err := Adapter(t.TempDir(), "mine", given)
		if err != nil {
			t.Fatal(err)
		}
		files, err := readAll(os.DirFS(dir))
		if err != nil || !strings.Contains(files["go.mod"], "=> "+strconv.Quote(sdk)) || files["sdk/go.mod"] != "" {
			t.Errorf("%v; want no copy of the SDK, and a replace line in:\n%s", err, files["go.mod"])
		}
		if !strings.Contains(files["main.go"], `"hmz-plugin-mine"`) || files["main_test.go"] == "" || files["faults_test.go"] != "" {
			t.Errorf("want the starter renamed, with only its conformance test; main.go is:\n%s", files["main.go"])
		}
	}
}

func TestRefusals(t *testing.T) {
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
