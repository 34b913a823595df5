package conformance

import (
	"cmp"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/host/client"
	"hmz.local/sdk/plugin/internal/harness"
	"hmz.local/sdk/plugin/testmodel"
)

// A stage is a fresh home, workdir and model, and the conversation held there.
type stage struct {
	manifest plugin.Manifest
	config   harness.Config
	root     string
	model    *testmodel.Server
	token    string
	// modelled is false for a CLI with no model, which obeys directives itself.
	modelled bool
	tamper   tamper
	flow     fakeFlow
	began    time.Time
	diary    diary

	session *harness.Session // nil between processes
	id      string           // of the conversation, once its first process has gone
}

func newStage(subject Subject, manifest plugin.Manifest) (*stage, error) {
	s := &stage{manifest: manifest, token: word("token"), began: time.Now()}
	s.modelled = manifest.Dialect != "" && !manifest.Modelless || strings.Contains(strings.Join(slices.Concat(subject.Args, subject.Env), " "), URLPlaceholder)
	if !s.modelled && (manifest.Generic || len(manifest.Hosts) > 0) {
		return nil, errors.New("nothing points the CLI at the scripted model: give it a variable in which " +
			URLPlaceholder + " stands for the model's address and " + TokenPlaceholder + " for its key")
	}
	var err error
	if s.model, err = testmodel.Start(); err != nil {
		return nil, err
	}
	err = s.makeFolders()
	if err == nil {
		err = s.configure(subject)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// makeFolders uses /tmp, whose paths are short enough for a CLI's sockets and
// lie under no folder with the user's settings.
func (s *stage) makeFolders() error {
	tmp, err := filepath.EvalSymlinks("/tmp")
	if err != nil {
		return err
	}
	if s.root, err = os.MkdirTemp(tmp, "hmz-check"); err != nil {
		return err
	}
	for _, name := range []string{"home", "tmp", "work"} {
		err = errors.Join(err, os.Mkdir(filepath.Join(s.root, name), 0o700))
	}
	return err
}

func (s *stage) configure(subject Subject) error {
	program, err := filepath.EvalSymlinks(subject.Program)
	if err != nil {
		return err
	}
	env := append([]string{
		"PATH=" + filepath.Dir(subject.Program) + ":" + os.Getenv("PATH"),
		"HOME=" + filepath.Join(s.root, "home"),
		"TMPDIR=" + filepath.Join(s.root, "tmp"),
		// The model is no proxy, so a CLI that heeds these reaches nothing else.
		"HTTPS_PROXY=" + s.model.URL, "NO_PROXY=127.0.0.1,localhost",
	}, s.fill(subject.Env)...)
	start, args := subject.Start, s.fill(subject.Args)
	if start == nil {
		start = harness.StartProcess
	}
	s.config = harness.Config{
		Adapter: subject.Adapter, Program: subject.Program, Env: env, Sessions: s.manifest.Sessions, Answer: choose,
		Spec: plugin.Spec{
			Name: cmp.Or(subject.Name, s.manifest.Name), Program: program, Model: s.manifest.TrialModel,
			Workdir: filepath.Join(s.root, "work"), Home: homeIn(env, s.manifest.Home), Root: os.Geteuid() == 0,
		},
		Start: func(argv []string, dir string, env []string) (client.Process, error) {
			if argv[0] != subject.Program { // for a Command.Output, which has no stream to tamper with
				at := slices.Index(argv, subject.Program) + 1
				return start(slices.Concat(argv[:at], args, argv[at:]), dir, env)
			}
			process, err := start(slices.Concat(argv[:1], args, argv[1:]), dir, env)
			if err != nil {
				return nil, err
			}
			return s.tamper.wrap(process), nil
		},
	}
	if s.manifest.Dialect != "" {
		s.config.Spec.Endpoint = plugin.Endpoint{URL: s.model.URL, Token: s.token}
	}
	return nil
}

func (s *stage) fill(texts []string) (filled []string) {
	replacer := strings.NewReplacer(URLPlaceholder, s.model.URL, TokenPlaceholder, s.token)
	for _, text := range texts {
		filled = append(filled, replacer.Replace(text))
	}
	return filled
}

// homeIn returns where a CLI with this environment keeps its state.
func homeIn(env []string, home plugin.Home) string {
	values := map[string]string{}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		values[name] = value
	}
	switch {
	case home.Default == "":
		return ""
	case values[home.Env] != "":
		return filepath.Join(values[home.Env], home.Sub)
	}
	return filepath.Join(values["HOME"], strings.TrimPrefix(home.Default, "~/"))
}

func (s *stage) close() {
	s.model.Close()
	if s.flow.stop != nil {
		s.flow.stop()
	}
	_ = os.RemoveAll(s.root) // a leftover in /tmp harms nothing
}

// path returns the path of a file in the workdir.
func (s *stage) path(name string) string { return filepath.Join(s.config.Spec.Workdir, name) }

// word returns a random word with that prefix, which no CLI could have said by itself.
func word(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:12]) }
