package registry

import (
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

func (s *Server) pythonIndex(r *http.Request) ([]byte, error) {
	file, _, err := s.findWheel(r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	return fmt.Appendf(nil, `<!DOCTYPE html><html><body><a href="%s">%[1]s</a></body></html>`, file), nil
}

func (s *Server) wheel(r *http.Request) ([]byte, error) {
	_, content, err := s.findWheel(r.PathValue("name"))
	return content, err
}

func (s *Server) findWheel(name string) (file string, content []byte, err error) {
	if madeUp(name) {
		return packWheel(name+"-"+version, madeUpWheel(name))
	}
	// virtualenv carries whole wheels of pip and setuptools.
	carried, _ := filepath.Glob(filepath.Join(s.sources.SitePackages, "virtualenv/seed/wheels/embed", name+"-*.whl"))
	if len(carried) > 0 {
		content, err = os.ReadFile(carried[0])
		return filepath.Base(carried[0]), content, err
	}
	installed, _ := filepath.Glob(filepath.Join(s.sources.SitePackages, name+"-*.dist-info"))
	if len(installed) == 0 {
		return "", nil, fs.ErrNotExist
	}
	found, err := installedFiles(installed[0])
	if err != nil {
		return "", nil, err
	}
	return packWheel(strings.TrimSuffix(filepath.Base(installed[0]), ".dist-info"), found)
}

func madeUpWheel(name string) files {
	info := name + "-" + version + ".dist-info/"
	return files{
		name + ".py":              fmt.Sprintf("NAME = %q\n\ndef main():\n    print(NAME, 'ran')\n", name),
		info + "METADATA":         fmt.Sprintf("Metadata-Version: 2.1\nName: %s\nVersion: %s\n", name, version),
		info + "WHEEL":            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		info + "entry_points.txt": fmt.Sprintf("[console_scripts]\n%s = %[1]s:main\n", name),
	}
}

// installedFiles reads a package back, less what its installer added.
func installedFiles(distInfo string) (files, error) {
	record, err := os.ReadFile(filepath.Join(distInfo, "RECORD"))
	if err != nil {
		return nil, err
	}
	added := []string{"RECORD", "INSTALLER", "REQUESTED", "direct_url.json"}
	found := files{}
	for line := range strings.Lines(string(record)) {
		path, _, _ := strings.Cut(line, ",")
		if !filepath.IsLocal(path) || filepath.Ext(path) == ".pyc" || slices.Contains(added, filepath.Base(path)) {
			continue
		}
		content, err := os.ReadFile(filepath.Join(filepath.Dir(distInfo), path))
		if err != nil {
			return nil, err
		}
		found[path] = string(content)
	}
	return found, nil
}

// packWheel adds the list of files. A release is NAME-VERSION.
func packWheel(release string, found files) (file string, content []byte, err error) {
	record := release + ".dist-info/RECORD"
	found[record] = ""
	found[record] = strings.Join(slices.Sorted(maps.Keys(found)), ",,\n") + ",,\n"
	return release + "-py3-none-any.whl", found.zip(), nil
}
