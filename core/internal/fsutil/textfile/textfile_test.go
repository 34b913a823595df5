package textfile

import (
	"errors"
	"io/fs"
	"strings"
	"testing"

	"hmz.local/sdk/plugin/failure"
)

func TestEverySpellingGivesTheSameText(t *testing.T) {
	for _, saved := range []string{"é\n", "é\r\n", "\ufeffé\r\n", "\xff\xfe\xe9\x00\r\x00\n\x00", "\xfe\xff\x00\xe9\x00\n"} {
		if got, err := ReadFrom(strings.NewReader(saved), "task", 8); err != nil || string(got) != "é\n" {
			t.Errorf("%q gave %q, %v", saved, got, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	if _, err := Read("/dev/zero", 1<<20); failure.KindOf(err) != failure.Limit || !strings.Contains(err.Error(), "1 MiB") {
		t.Errorf("an endless file gave %v", err)
	}
	if _, err := Read(t.TempDir()+"/none", 1); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
}
