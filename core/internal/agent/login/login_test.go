package login

import (
	"os"
	"path/filepath"
	"testing"

	"hmz.local/core/internal/machine"
)

func TestWhatComesBack(t *testing.T) {
	const lent = `{"token": 1}`
	for name, c := range map[string]struct {
		here, there, want string
		oneWay, fails     bool
	}{
		"a rotated token":        {here: lent, there: `{"token": 2}`, want: `{"token": 2}`},
		"a half-written file":    {here: lent, there: `{"tok`, want: lent},
		"an emptied file":        {here: lent, want: lent},
		"a file with settings":   {here: lent, there: `{"token": 2}`, want: lent, oneWay: true},
		"a change on both sides": {here: `{"token": 3}`, there: `{"token": 2}`, want: `{"token": 3}`, fails: true},
	} {
		write := func(file, content string) {
			if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		local, folder := filepath.Join(t.TempDir(), "auth"), t.TempDir()
		write(local, lent)
		loan, err := Paths{{Local: local, Remote: "home/auth", OneWay: c.oneWay}}.Lend(machine.Local{}, folder)
		if err != nil {
			t.Fatal(err)
		}
		write(local, c.here)
		write(filepath.Join(folder, "home/auth"), c.there)
		err = loan.TakeBack()
		if got, _ := os.ReadFile(local); string(got) != c.want || (err != nil) != c.fails {
			t.Errorf("%s: got %s and %v, want %s", name, got, err, c.want)
		}
	}
}
