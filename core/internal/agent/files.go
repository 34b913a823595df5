package agent

import (
	"context"
	"path"
	"sync"

	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin/host/client"
)

// files serves an adapter's ReadLog and WriteScratch, on the CLI's machine.
type files struct {
	on      machine.Machine
	scratch string

	owning sync.Mutex
	query  machine.LogQuery
}

// own lets the adapter read the files of the conversation with this id.
func (f *files) own(id string) {
	f.owning.Lock()
	defer f.owning.Unlock()
	f.query.ID = id
}

func (f *files) ReadLog(pattern string, offset int64) ([]byte, error) {
	f.owning.Lock()
	query := f.query
	f.owning.Unlock()
	query.Pattern, query.Offset = pattern, offset
	return f.on.ReadLog(context.Background(), query)
}

// redirect makes argv obey a command's Output.
func (f *files) redirect(argv []string, output string) ([]string, error) {
	f.owning.Lock()
	defer f.owning.Unlock()
	owned := client.Files{Home: f.query.Home, Sessions: f.query.Sessions}
	owned.Own(f.query.ID)
	return owned.Redirect(argv, output)
}

func (f *files) WriteScratch(name string, content []byte) (string, error) {
	return path.Join(f.scratch, name), f.write(bundle.File{Name: name, Data: content, Mode: 0o600})
}

func (f *files) write(all ...bundle.File) error { return machine.WriteFiles(f.on, f.scratch, all) }
