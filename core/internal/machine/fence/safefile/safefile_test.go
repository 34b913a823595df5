package safefile

import (
	"errors"
	"os"
	"reflect"
	"syscall"
	"testing"
)

func TestOnlyRegularFilesAreRead(t *testing.T) {
	t.Chdir(t.TempDir())
	err := errors.Join(os.WriteFile("file", []byte("text"), 0o600), os.WriteFile("empty", nil, 0o600),
		os.Symlink("file", "link"), syscall.Mkfifo("pipe", 0o600))
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		what      string
		got, want []byte
	}{
		{"the start of a file", Start("file", 0, 2), []byte("te")},
		{"a file at the limit", Whole("file", 0, 4), []byte("text")},
		{"a file over the limit", Whole("file", 0, 3), nil},
		{"an empty file", Whole("empty", 0, 4), []byte{}},
		{"a link", Start("link", 0, 4), []byte("text")},
		{"a link that may not be followed", Start("link", NoFollow, 4), nil},
		{"a pipe", Whole("pipe", 0, 4), nil},
		{"a folder", Start(".", 0, 4), nil},
	} {
		if !reflect.DeepEqual(test.got, test.want) {
			t.Errorf("%s: got %#v, want %#v", test.what, test.got, test.want)
		}
	}
}
