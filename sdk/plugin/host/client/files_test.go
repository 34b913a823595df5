package client_test

import (
	"os"
	"testing"
	"testing/fstest"

	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/host/client"
)

func TestReadLogReachesOnlyItsOwnConversation(t *testing.T) {
	files := &client.Files{Home: t.TempDir(), Sessions: []string{"logs/*/{id}"}}
	if err := os.CopyFS(files.Home, fstest.MapFS{
		"auth.json": {Data: []byte("key")}, "logs/a/an-other/log": {Data: []byte("theirs")}, "logs/a/this-one/log": {Data: []byte("old new")},
	}); err != nil {
		t.Fatal(err)
	}
	files.Own("this-one")
	if got, err := files.ReadLog("logs/*/*/log", 4); string(got) != "new" {
		t.Errorf("got %q, %v", got, err)
	}
	for _, pattern := range []string{"auth.json", "logs/a/an-other/log", "logs/a/this-one/../../../auth.json"} {
		if got, err := files.ReadLog(pattern, 0); failure.KindOf(err) != failure.NotFound {
			t.Errorf("%s: got %q, %v", pattern, got, err)
		}
	}
}

func TestScratchIsPrivateAndTemporary(t *testing.T) {
	files := &client.Files{Prefix: "hmz-test-"}
	path, err := files.WriteScratch("a/b.yml", []byte("x"))
	if content, _ := os.ReadFile(path); err != nil || string(content) != "x" {
		t.Errorf("got %q, %v", content, err)
	}
	if _, err := files.WriteScratch("../out", nil); err == nil {
		t.Error("wrote outside the folder")
	}
	files.RemoveScratch()
	if _, err := os.Stat(path); err == nil {
		t.Error("the file outlived the session")
	}
}
