package release

import (
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"hmz.local/core/internal/fsutil/tree"
)

const (
	commit = "0123456789abcdef0123456789abcdef01234567"
	clean  = "name: review\nversion: 1.10.0\nrepo: acme/review\ncommit: " + commit + "\ndependencies:\n  lint: 1.10\nlater: [ignored]\n"
	place  = "flows/acme/review/1.10.0/flow.yaml"
)

func readOne(t *testing.T, file, text string) (Release, error) {
	t.Helper()
	dir := t.TempDir()
	if err := tree.Write(dir, []tree.File{{Path: file, Data: []byte(text)}}); err != nil {
		t.Fatal(err)
	}
	index, err := Read(dir, func(name string) bool { return name == "chat" })
	if len(index.Skipped) > 0 {
		err = index.Skipped[0].Err
	}
	for _, releases := range index.Releases {
		return releases[0], err
	}
	return Release{}, err
}

func TestManifestsAsSaved(t *testing.T) {
	want, err := readOne(t, place, clean)
	if err != nil || want.ID() != "acme/review" || want.Dependencies["lint"] != "1.10" {
		t.Fatal(want, err)
	}
	for _, text := range []string{
		"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		strings.Replace(clean, commit, strings.ToUpper(commit), 1),
		"---\n" + strings.Replace(clean, "1.10.0", `"1.10.0" # new`, 1),
	} {
		if got, err := readOne(t, place, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
	for _, digits := range []string{strings.Repeat("01", 20), strings.Repeat("1", 38) + "e1"} {
		if got, err := readOne(t, place, strings.Replace(clean, commit, digits, 1)); got.Commit != digits {
			t.Errorf("%s: got %s, %v", digits, got.Commit, err)
		}
	}
}

func TestBadManifests(t *testing.T) {
	for _, test := range []struct{ old, new, want string }{
		{"name: review", "", "name is missing"},
		{"name: review", "name: ../review", "cannot name a flow"},
		{"name: review", "name: other", "its folder"},
		{"1.10.0", "1.10", "not SemVer"},
		{"1.10.0", "1.9.0", "its folder"},
		{commit, "0123456", "40 hex digits"},
		{"acme/review", "other/review", "is not acme's"},
		{"acme/review", "ext::true", "not a git URL"},
		{"later", "subdir: ../x\nlater", "leads out"},
		{"later", "subdir: /x\nlater", "leads out"},
		{"later", "name", "already set"},
		{"lint:", "../lint:", "names no flow"},
		{"lint: 1.10", "lint: ^1", "not a range"},
		{"lint: 1.10", "lint: >=1", "needs quotes"},
		{"lint: 1.10", "lint: != 1.0.0", "in quotes"},
		{"later", strings.Repeat("#", maxManifest), "1 MiB"},
	} {
		if _, err := readOne(t, place, strings.Replace(clean, test.old, test.new, 1)); !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("%.40s: got %v, want %s", test.new, err, test.want)
		}
	}
	for file, want := range map[string]string{
		"flows/chat/1.10.0/flow.yaml": "shipped", "flows/chat/flow.yaml": "out of place", "flows/chat/1.10.0/flow.yml": "out of place",
	} {
		if _, err := readOne(t, file, strings.ReplaceAll(clean, "review", "chat")); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", file, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(clean)
	f.Add(clean + "subdir: a/../b\n")
	f.Fuzz(func(t *testing.T, text string) {
		r, err := parse(place, []byte(text))
		if err == nil && (r.String() != "acme/review 1.10.0" || len(r.Commit) != 40 || !filepath.IsLocal("./"+r.Subdir)) {
			t.Errorf("accepted %+v", r)
		}
	})
}
