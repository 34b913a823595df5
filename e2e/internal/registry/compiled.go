package registry

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
)

func (s *Server) cargoConfig(*http.Request) ([]byte, error) {
	return fmt.Appendf(nil, `{"dl": "%s/cargo/crates/{crate}"}`, s.URL), nil
}

func cargoIndex(r *http.Request) ([]byte, error) {
	packed, err := crate(r)
	if err != nil {
		return nil, err
	}
	const entry = `{"name": %q, "vers": %q, "deps": [], "cksum": "%x", "features": {}, "yanked": false}`
	return fmt.Appendf(nil, entry, r.PathValue("name"), version, sha256.Sum256(packed)), nil
}

func crate(r *http.Request) ([]byte, error) {
	name := r.PathValue("name")
	if !madeUp(name) {
		return nil, fs.ErrNotExist
	}
	return files{
		"Cargo.toml": fmt.Sprintf("[package]\nname = %q\nversion = %q\nedition = \"2021\"\n", name, version),
		"src/lib.rs": fmt.Sprintf("pub const NAME: &str = %q;\n", name),
	}.tarball(name + "-" + version), nil
}

func goModule(r *http.Request) ([]byte, error) {
	name := r.PathValue("name")
	module := "example.test/" + name
	goMod := "module " + module + "\n"
	switch r.PathValue("at") {
	case "@v/list":
		return []byte("v" + version + "\n"), nil
	case "@v/v" + version + ".info":
		return fmt.Appendf(nil, `{"Version": "v%s"}`, version), nil
	case "@v/v" + version + ".mod":
		return []byte(goMod), nil
	case "@v/v" + version + ".zip":
		folder := module + "@v" + version
		return files{
			folder + "/go.mod":  goMod,
			folder + "/name.go": fmt.Sprintf("package %s\n\nconst Name = %[1]q\n", name),
		}.zip(), nil
	}
	return nil, fs.ErrNotExist
}

// artifact serves a file of Maven's. The made-up ones are in the group test.example.
func (s *Server) artifact(r *http.Request) ([]byte, error) {
	file := r.PathValue("path")
	rest, isMadeUp := strings.CutPrefix(file, "test/example/")
	if !isMadeUp {
		return os.ReadFile(filepath.Join(s.sources.Maven, file))
	}
	name, _, _ := strings.Cut(rest, "/")
	switch path.Ext(file) {
	case ".pom":
		const pom = "<project><modelVersion>4.0.0</modelVersion><groupId>test.example</groupId><artifactId>%s</artifactId><version>%s</version></project>"
		return fmt.Appendf(nil, pom, name, version), nil
	case ".jar":
		return files{name + ".txt": name}.zip(), nil
	}
	return nil, fs.ErrNotExist
}
