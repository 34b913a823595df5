package flowverse

import (
	"path/filepath"
	"strings"

	"hmz.local/core/internal/flow/interp"
)

// Texts holds the source of one shipped module and of all that it loads, by file name.
type Texts map[string]string

// IsShipped reports whether a path, or a position in a file, is in a flow inside the binary.
func IsShipped(path string) bool { return strings.HasPrefix(path, officialDir+"/") }

// load loads the module that a search for place has found, or has failed to find
// with missing. A shipped module is loaded as it was when the run first asked for
// it, even if this release no longer has it.
func (p *Pins) load(place string, found source, missing error) (*interp.Module, error) {
	name := strings.TrimPrefix(place, officialDir+"/")
	texts := p.Shipped[name]
	switch {
	case missing == nil && found.verse.dir != officialDir:
		return found.load()
	case texts != nil:
		return texts.load(name)
	case missing != nil:
		return nil, missing
	}
	text, err := found.open()
	if err != nil {
		return nil, err
	}
	texts = Texts{found.file: string(text.Text)}
	text.Read = func(file string) ([]byte, error) {
		loaded, err := found.readBeside(file)
		texts[file] = string(loaded)
		return loaded, err
	}
	module, err := text.Load(name)
	if err != nil {
		return nil, err
	}
	if p.Shipped == nil {
		p.Shipped = map[string]Texts{}
	}
	p.Shipped[name] = texts
	p.added()
	return module, nil
}

func (t Texts) load(module string) (*interp.Module, error) {
	file := module + extension
	read := func(file string) ([]byte, error) { return []byte(t[file]), nil }
	return interp.Source{Path: filepath.Join(officialDir, file), Text: []byte(t[file]), Read: read}.Load(module)
}
