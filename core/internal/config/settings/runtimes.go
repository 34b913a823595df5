package settings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/config/suggest"
)

// DefaultProvider stands for the runtime without a name in labels and file names.
const DefaultProvider = "local"

// A Backend is a kind of runtime, such as ssh or docker. Each one is registered
// by its file in machine/backend.
type Backend struct {
	// Name is the backend's name after -e and under `runtimes`.
	Name string
	// Rank orders the backends in help and in menus, lowest first.
	Rank int
	// NewOptions returns a pointer to the backend's options, with nothing set.
	NewOptions func() BackendOptions
	// ParseAddress reads the text in the brackets of BACKEND@[ADDRESS]. It is
	// nil for a backend whose unsaved runtime is this machine's own.
	ParseAddress func(text string) (BackendOptions, error)
	// Imports says that its runtimes may be marked `made: imported`.
	Imports bool
}

// BackendOptions are the keys of a runtime that only its backend knows. They are
// a pointer to a struct, whose tags name the keys as decode.go explains.
type BackendOptions interface {
	// CheckKey judges the value that was just read for key, which is never empty.
	CheckKey(key string) error
	// Check judges the keys together, once all are read.
	Check() error
	// View returns the backend's part of a listing: the address, the image and the limits.
	View() RuntimeView
}

// DependentOptions are [BackendOptions] that can name other runtimes.
type DependentOptions interface {
	// Uses returns the runtimes that the options may mean, each as BACKEND:NAME.
	Uses() []string
	// CheckUses returns an error if a runtime that the options need is not saved.
	CheckUses(s *Settings) error
}

var backends []Backend // by rank

// RegisterBackend lets the settings and -e name a backend. Call it only from init.
func RegisterBackend(b Backend) {
	backends = append(backends, b)
	slices.SortStableFunc(backends, func(x, y Backend) int { return x.Rank - y.Rank })
	spec.AllowBackend(b.Name, b.ParseAddress != nil)
}

// Backends returns the names of the backends that can have saved runtimes.
func Backends() (names []string) {
	for _, b := range backends {
		names = append(names, b.Name)
	}
	return names
}

func findBackend(name string) (Backend, error) {
	names := Backends()
	at := slices.Index(names, name)
	if at < 0 {
		return Backend{}, fmt.Errorf("there is no backend %.80q; %s", name, suggest.Hint(name, names))
	}
	return backends[at], nil
}

// RuntimeKeys returns the keys that all runtimes take, followed by the backend's own.
func RuntimeKeys(backend string) []string {
	b, err := findBackend(backend)
	if err != nil {
		return keysOf(fieldsOf(&Runtime{}))
	}
	return keysOf(fieldsOf(&Runtime{}, b.NewOptions()))
}

// A Runtime is runtimes.<backend>.<name>; docs/reference/machines.md explains each key.
type Runtime struct {
	Backend string
	Name    string // "" for this machine's default, and in brackets for an unsaved address

	Workdir  string    `yaml:"workdir"` // a leading ~ is kept as /~/
	Fallback []string  `yaml:"fallback"`
	Affinity []string  `yaml:"affinity"`
	Made     string    `yaml:"made"`
	Env      Variables `yaml:"env"`

	// BackendOptions are shared by the copies of a Runtime, and must not be changed.
	BackendOptions BackendOptions
}

// String returns the runtime as -e names it.
func (r Runtime) String() string {
	if r.Name == "" {
		return r.Backend
	}
	return r.Backend + "@" + r.Name
}

// reference returns the runtime as other runtimes name it.
func (r Runtime) reference() string { return r.Backend + ":" + r.Name }

// uses reports whether r names other: as a fallback, in its affinity, or in its backend's options.
func (r Runtime) uses(other Runtime) bool {
	named := slices.Concat(r.Fallback, r.Affinity)
	if dependent, ok := r.BackendOptions.(DependentOptions); ok {
		named = append(named, dependent.Uses()...)
	}
	return slices.Contains(named, other.reference())
}

// A RuntimeView is a runtime as `hmz runtime list` gives it, with no variable's value.
type RuntimeView struct {
	Backend  string   `json:"backend"`
	Name     string   `json:"name"`
	Where    string   `json:"where"`
	Workdir  string   `json:"workdir"`
	Image    string   `json:"image"`
	CPUs     float64  `json:"cpus"`
	Memory   int64    `json:"memory"`
	GPUs     []string `json:"gpus"`
	Max      int      `json:"max"`
	Fallback []string `json:"fallback"`
	Made     string   `json:"made"`
}

// View returns what may be shown of the runtime. Its lists are never nil.
func (r Runtime) View() RuntimeView {
	view := r.BackendOptions.View()
	view.Backend = r.Backend
	view.Name = r.Name
	view.Where = cmp.Or(view.Where, "local")
	view.Workdir = r.Workdir
	view.GPUs = append([]string{}, view.GPUs...)
	view.Fallback = append([]string{}, r.Fallback...)
	view.Made = cmp.Or(r.Made, "typed")
	return view
}

// Runtime finds what -e calls BACKEND@PROVIDER. With no provider it is this
// machine's own daemon or cluster; ssh takes [user@host:port] instead.
func (s *Settings) Runtime(backend, provider string) (Runtime, error) {
	b, err := findBackend(backend)
	if err != nil {
		return Runtime{}, err
	}
	var names []string
	for _, saved := range s.Runtimes {
		if saved.Backend != backend {
			continue
		}
		if saved.Name == provider {
			return saved, nil
		}
		names = append(names, saved.Name)
	}
	takesAddress := b.ParseAddress != nil
	switch {
	case takesAddress && strings.HasPrefix(provider, "[") && strings.HasSuffix(provider, "]"):
		options, err := b.ParseAddress(provider[1 : len(provider)-1])
		return Runtime{Backend: backend, Name: provider, BackendOptions: options}, err
	case takesAddress && provider == "":
		return Runtime{}, fmt.Errorf("%s needs a machine; write %[1]s@NAME for a saved one, or %[1]s@[user@host:port]", backend)
	case provider == "":
		return Runtime{Backend: backend, BackendOptions: b.NewOptions()}, nil
	case !takesAddress && provider == DefaultProvider:
		return Runtime{}, fmt.Errorf("for this machine's own, write %s without @%s", backend, provider)
	}
	next := cmp.Or(suggest.Hint(provider, names), "save one with `hmz runtime add "+backend+" NAME`")
	if takesAddress {
		next += fmt.Sprintf(" (an unsaved host goes in brackets: %s@[%.80s])", backend, provider)
	}
	return Runtime{}, fmt.Errorf("there is no %s runtime %.80q; %s", backend, provider, next)
}

// FallbacksOf returns the runtimes that take over from r, in order. Their own fallbacks are not included.
func (s *Settings) FallbacksOf(r Runtime) ([]Runtime, error) {
	var all []Runtime
	for _, entry := range r.Fallback {
		backend, name, _ := strings.Cut(entry, ":")
		next, err := s.Runtime(backend, name)
		if err != nil {
			return nil, fmt.Errorf("the fallback of %s: %w", r, err)
		}
		all = append(all, next)
	}
	return all, nil
}

func (d *document) runtimes(node *yaml.Node) (all []Runtime, err error) {
	err = d.each(node, func(backend, named *yaml.Node) error {
		b, err := findBackend(backend.Value)
		if err != nil {
			return d.errorf(backend, "%w", err)
		}
		return d.each(named, func(name, body *yaml.Node) error {
			r, err := d.runtime(b, name, body)
			all = append(all, r)
			return err
		})
	})
	return all, err
}

func (d *document) runtime(b Backend, name, body *yaml.Node) (Runtime, error) {
	r := Runtime{Backend: b.Name, Name: name.Value, BackendOptions: b.NewOptions()}
	if !paths.IsName(r.Name) || r.Name == DefaultProvider && b.ParseAddress == nil {
		return r, d.errorf(name, "%.80q cannot name a runtime; use letters, digits and ._-, and not %q", r.Name, DefaultProvider)
	}
	err := d.eachField(body, fieldsOf(&r, r.BackendOptions), func(f field, value *yaml.Node) error {
		if isBlank(value) {
			return nil
		}
		if err := d.decodeField("runtimes."+r.Backend+"."+r.Name, f, value); err != nil {
			return err
		}
		if err := r.checkKey(b, f.key); err != nil {
			return d.errorf(value, "%s: %w", f.key, err)
		}
		return nil
	})
	if err != nil {
		return r, err
	}
	if err := r.BackendOptions.Check(); err != nil {
		return r, d.errorf(name, "%s: %w", r, err)
	}
	if slices.Contains(r.Fallback, r.reference()) {
		return r, d.errorf(name, "%s: a runtime cannot be its own fallback", r)
	}
	if rest, underHome := strings.CutPrefix(r.Workdir, "~"); underHome {
		r.Workdir = "/~/" + strings.TrimPrefix(rest, "/")
	}
	return r, nil
}

// checkKey judges the value that was just read for key.
func (r Runtime) checkKey(b Backend, key string) error {
	switch key {
	case "workdir":
		return CheckWholePath(r.Workdir)
	case "made":
		return Require(r.Made == "typed" || r.Made == "imported" && b.Imports, "write typed, or for ssh imported")
	case "fallback":
		return Require(allReferences(r.Fallback), "write each as BACKEND:NAME, such as ssh:box")
	case "affinity":
		return Require(allReferences(r.Affinity, "self", "native", "local"), "write each as self, local or BACKEND:NAME")
	}
	return r.BackendOptions.CheckKey(key)
}

// allReferences reports whether every entry is BACKEND:NAME or one of the keywords.
func allReferences(entries []string, keywords ...string) bool {
	for _, entry := range entries {
		backend, name, _ := strings.Cut(entry, ":")
		isReference := slices.Contains(Backends(), backend) && paths.IsName(name)
		if !isReference && !slices.Contains(keywords, entry) {
			return false
		}
	}
	return true
}

// CheckWholePath refuses a path whose meaning would depend on where hmz was started.
func CheckWholePath(path string) error {
	return Require(strings.HasPrefix(path, "/") || strings.HasPrefix(path+"/", "~/"), "write a whole path, beginning with / or ~/")
}

// Require returns nil if ok is true, and otherwise the formatted error.
func Require(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// AddRuntime saves a new runtime from key=value words. A list's key may repeat,
// a mapping takes key.name=value, and either takes YAML's [a, b] or {a: b}.
func AddRuntime(backend, name string, pairs []string) error {
	b, err := findBackend(backend)
	if err != nil {
		return err
	}
	body := &yaml.Node{Kind: yaml.MappingNode}
	for _, pair := range pairs {
		if err := setPair(body, pair); err != nil {
			return err
		}
	}
	return editRuntimes(backend, func(s *Settings, named *yaml.Node) error {
		if err := s.vetRuntime(b, name, body); err != nil {
			return err
		}
		if saved, err := s.Runtime(backend, name); err == nil {
			return fmt.Errorf("%s exists; edit that one, or choose another name", saved)
		}
		named.Content = append(named.Content, scalar(name), body)
		return nil
	})
}

// runtimeField returns a pointer of the type that holds key, in whichever backend takes it, or nil.
func runtimeField(key string) any {
	for _, b := range backends {
		for _, f := range fieldsOf(&Runtime{}, b.NewOptions()) {
			if f.key == key {
				return f.target
			}
		}
	}
	return nil
}

// setPair adds one key=value word to the mapping body.
func setPair(body *yaml.Node, pair string) error {
	key, text, found := strings.Cut(pair, "=")
	if !found {
		return fmt.Errorf("%.80q is not KEY=VALUE", secret.HideKeys(pair))
	}
	key, member, nested := strings.Cut(key, ".")
	value := plainScalar(text)
	field := runtimeField(key)
	_, isList := field.(*[]string)
	_, isVariables := field.(*Variables)
	_, isText := field.(*string)
	if !isText && (!nested || isVariables) && (strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{")) {
		var parsed yaml.Node
		if err := yaml.Unmarshal([]byte(text), &parsed); err != nil {
			return fmt.Errorf("%s: write a list as [a, b] and a mapping as {a: b}", key)
		}
		value = parsed.Content[0]
	} else if isNull(value) { // YAML would read the ~ of workdir=~ as null
		value = scalar(text)
	}
	switch {
	case nested:
		body = section(body, key, yaml.MappingNode)
		key = member
	case isList && value.Kind == yaml.ScalarNode:
		appendToList(body, key, value)
		return nil
	}
	if indexOf(body, key) >= 0 {
		return fmt.Errorf("%.80s is given twice; keep one", key)
	}
	body.Content = append(body.Content, scalar(key), value)
	return nil
}

// An ImportedRuntime is a runtime that a backend found in another program's files.
type ImportedRuntime struct {
	Name string
	Keys [][2]string // each key with its text, in the order to write them
}

// ImportRuntimes saves the runtimes that choose returns. It calls choose with
// those that are saved already, while other writers are locked out.
func ImportRuntimes(backend string, choose func(saved []Runtime) []ImportedRuntime) error {
	return editRuntimes(backend, func(s *Settings, named *yaml.Node) error {
		for _, imported := range choose(s.Runtimes) {
			body := section(named, imported.Name, yaml.MappingNode)
			for _, pair := range imported.Keys {
				put(body, pair[0], scalar(pair[1]))
			}
		}
		return nil
	})
}

// RemoveRuntime deletes a saved runtime, unless another names it.
func RemoveRuntime(backend, name string) error {
	return editRuntimes(backend, func(s *Settings, named *yaml.Node) error {
		r, err := s.Runtime(backend, name)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(s.Runtimes, func(other Runtime) bool { return other.uses(r) }); i >= 0 {
			return fmt.Errorf("%s names %s; change or remove that one first", s.Runtimes[i], r)
		}
		if indexOf(named, name) < 0 {
			return fmt.Errorf("%s has no entry of its own in %s", r, s.doc.path)
		}
		drop(named, name)
		return nil
	})
}

// editRuntimes lets change edit the mapping runtimes.<backend>, and removes the mapping if it ends up empty.
func editRuntimes(backend string, change func(s *Settings, named *yaml.Node) error) error {
	return update(func(root *yaml.Node) error {
		s, err := Load() // update holds the lock, so this reads what root holds
		if err != nil {
			return err
		}
		all := section(root, "runtimes", yaml.MappingNode)
		named := section(all, backend, yaml.MappingNode)
		err = change(s, named)
		dropEmpty(all, backend)
		dropEmpty(root, "runtimes")
		return err
	})
}
