package registry

import (
	"crypto/sha1"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
)

func (s *Server) npmFiles(name string) (files, error) {
	if madeUp(name) {
		return files{
			"package.json": fmt.Sprintf(`{"name": %q, "version": %q, "bin": {%[1]q: "bin.js"}}`, name, version),
			"index.js":     fmt.Sprintf("module.exports = %q\n", name),
			"bin.js":       fmt.Sprintf("#!/usr/bin/env node\nconsole.log(%q)\n", name+" ran"),
		}, nil
	}
	installed := os.DirFS(filepath.Join(s.sources.Tools, name, "lib/node_modules", name))
	found := files{}
	err := fs.WalkDir(installed, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(installed, path)
		found[path] = string(content)
		return err
	})
	return found, err
}

func (s *Server) npmTarball(r *http.Request) ([]byte, error) {
	found, err := s.npmFiles(r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	return found.tarball("package"), nil
}

type object = map[string]any

func (s *Server) npmManifest(name string) (object, error) {
	found, err := s.npmFiles(name)
	if err != nil {
		return nil, err
	}
	var manifest object
	if err := json.Unmarshal([]byte(found["package.json"]), &manifest); err != nil {
		return nil, err
	}
	packed := found.tarball("package")
	sum := sha512.Sum512(packed)
	manifest["dist"] = object{
		"tarball":   fmt.Sprintf("%s/npm/%s/-/%[2]s-%s.tgz", s.URL, name, manifest["version"]),
		"shasum":    fmt.Sprintf("%x", sha1.Sum(packed)),
		"integrity": "sha512-" + base64.StdEncoding.EncodeToString(sum[:]),
	}
	return manifest, nil
}

func (s *Server) npmVersion(r *http.Request) ([]byte, error) {
	manifest, err := s.npmManifest(r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	return json.Marshal(manifest)
}

func (s *Server) npmIndex(r *http.Request) ([]byte, error) {
	const published = "2020-01-01T00:00:00.000Z" // pnpm refuses what is new
	name := r.PathValue("name")
	manifest, err := s.npmManifest(name)
	if err != nil {
		return nil, err
	}
	latest := fmt.Sprint(manifest["version"])
	return json.Marshal(object{
		"name":      name,
		"dist-tags": object{"latest": latest},
		"versions":  object{latest: manifest},
		"time":      object{latest: published, "modified": published},
		"modified":  published,
	})
}
