package export

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const record = `{"event":"began","at":"2026-01-01T00:00:00.000Z","flow":"f","workspace":"/theirs","socket":"/theirs.sock"}
{"event":"opened","backend":"../..","session":"id","name":"n","where":"/etc","home":"/etc"}
`

// archiveOf holds a record, and then one more header with no content.
func archiveOf(more tar.Header) []byte {
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	out := tar.NewWriter(zipped)
	_ = out.WriteHeader(&tar.Header{Name: "e/epic.jsonl", Size: int64(len(record))})
	_, _ = out.Write([]byte(record))
	_ = out.WriteHeader(&more)
	out.Close()
	zipped.Close()
	return data.Bytes()
}

func TestABadArchiveWritesNothing(t *testing.T) {
	home, sound := t.TempDir(), archiveOf(tar.Header{Name: "e/events.jsonl"})
	t.Setenv("HUMANIZE_HOME", home)
	for _, test := range []struct {
		archive []byte
		want    string
	}{
		{archiveOf(tar.Header{Name: "e/../x"}), "outside"},
		{archiveOf(tar.Header{Name: "/tmp/x"}), "outside"},
		{archiveOf(tar.Header{Name: "other/x"}), "outside"},
		{archiveOf(tar.Header{Name: "e/x", Typeflag: tar.TypeSymlink, Linkname: "/"}), "is a link"},
		{archiveOf(tar.Header{Name: "e/x", Typeflag: tar.TypeLink, Linkname: "e/epic.jsonl"}), "is a link"},
		{archiveOf(tar.Header{Name: "e/x", Size: maxBytes}), "over 8 GiB"},
		{sound[:len(sound)-4], "cut short"},
		{[]byte("plain"), "not a gzipped tar"},
	} {
		_, err := Import(t.Context(), bytes.NewReader(test.archive), "/mine")
		if written, _ := os.ReadDir(home); err == nil || !strings.Contains(err.Error(), test.want) || len(written) > 0 {
			t.Errorf("got %v and wrote %v, want %q", err, written, test.want)
		}
	}
}

func TestAnImportNamesNoPathOfThisMachine(t *testing.T) {
	t.Setenv("HUMANIZE_HOME", t.TempDir())
	s, err := Import(t.Context(), bytes.NewReader(archiveOf(tar.Header{Name: "e/sessions/n/planted"})), "/mine")
	if err != nil {
		t.Fatal(err)
	}
	files, _ := os.ReadDir(s.Dir)
	if o := s.Sessions[0]; !s.Imported || s.Began.Workspace != "/mine" || s.Began.Socket != "" || o.Where != "sessions" || o.Home != "" || len(files) != 2 {
		t.Errorf("got %+v, with %v", s, files)
	}
}

func FuzzImport(f *testing.F) {
	f.Add(archiveOf(tar.Header{Name: "e/diffs/1.patch"}))
	f.Fuzz(func(t *testing.T, archive []byte) {
		_, _ = eachMember(t.Context(), bytes.NewReader(archive), func(member string, _ io.Reader) error {
			if member != "" && !filepath.IsLocal(member) {
				t.Errorf("%q was let through", member)
			}
			return nil
		})
	})
}
