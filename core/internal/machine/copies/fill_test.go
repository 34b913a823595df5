package copies

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

// plant fills dir with a random tree, and returns the names in it.
func plant(t *testing.T, random *rand.Rand, dir string) (names []string) {
	t.Helper()
	folders := []string{"."}
	for i := range 5 + random.IntN(40) {
		name := filepath.Join(folders[random.IntN(len(folders))], fmt.Sprint([]string{"a", "é \n", "\xff", "-"}[i%4], i))
		path := filepath.Join(dir, name)
		var err error
		switch random.IntN(4) {
		case 0:
			folders = append(folders, name)
			err = os.Mkdir(path, 0o750)
		case 1:
			err = os.Symlink([]string{"/etc", "../..", "gone"}[random.IntN(3)], path)
		default:
			err = os.WriteFile(path, fmt.Append(nil, random.Int()), []fs.FileMode{0o400, 0o600, 0o755}[random.IntN(3)])
		}
		if err != nil {
			t.Fatal(err)
		}
		names = append(names, name)
	}
	return names
}

// describe returns the mode and the content of all in dir, and the times of its files.
func describe(t *testing.T, dir string) map[string]string {
	t.Helper()
	all := map[string]string{}
	err := filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == dir {
			return err
		}
		link, _ := os.Readlink(path)
		facts := fmt.Sprint(info.Mode(), link)
		if info.Mode().IsRegular() {
			content, _ := os.ReadFile(path)
			facts += fmt.Sprint(string(content), info.ModTime())
		}
		all[path[len(dir)+1:]] = facts
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestAWholeCopyEqualsItsSourceLessWhatIsPrivate(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		order := Order{Store: t.TempDir(), Source: t.TempDir(), Root: t.TempDir(), Whole: true}
		order.Into = order.Root
		for _, name := range plant(t, random, order.Source) {
			switch random.IntN(10) {
			case 0:
				order.Private = append(order.Private, name)
			case 1, 2, 3:
				order.Ignored = append(order.Ignored, name)
			}
		}
		want := describe(t, order.Source)
		maps.DeleteFunc(want, func(name, _ string) bool { return NamesOf(order.Private).Covering(name) != "" })

		if _, err := Fill(t.Context(), order, nil); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if got := describe(t, order.Root); !maps.Equal(got, want) {
			t.Errorf("seed %d:\ngot  %q\nwant %q", seed, got, want)
		}
	}
}

func TestAWorktreeTakesNothingThroughALinkOfItsCommit(t *testing.T) {
	outside := t.TempDir()
	order := Order{Store: t.TempDir(), Source: t.TempDir(), Root: t.TempDir(), Ignored: []string{"out/.env"}}
	order.Into = order.Root
	for _, err := range []error{
		os.Mkdir(order.Source+"/out", 0o755), os.WriteFile(order.Source+"/out/.env", nil, 0o600), os.Symlink(outside, order.Root+"/out"),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if _, err := Fill(t.Context(), order, nil); err != nil || len(describe(t, outside)) > 0 {
		t.Errorf("got %v, and %q outside", err, describe(t, outside))
	}
}
