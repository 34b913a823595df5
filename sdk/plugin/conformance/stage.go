package conformance

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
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

// connect opens a session unless there is a usable one. As hmz would, it resumes the conversation if the adapter can.
func (s *stage) connect(ctx context.Context) (err error) {
	if s.session != nil && s.session.Usable() {
		return nil
	}
	s.hangUp()
	config := s.config
	if config.Spec.Resume == "" && s.manifest.Can(plugin.CanResume) {
		config.Spec.Resume = s.id
	}
	s.session, err = harness.Open(ctx, config)
	return err
}

// hangUp ends the session and its processes.
func (s *stage) hangUp() {
	if s.session == nil {
		return
	}
	if s.id == "" {
		s.id = s.session.ID()
	}
	s.session.Close()
	s.session = nil
}

func (s *stage) turn(ctx context.Context, prompt string) harness.Result {
	if err := s.connect(ctx); err != nil {
		return harness.Result{Err: err}
	}
	s.diary.note(prompt)
	return s.session.Turn(ctx, plugin.Turn{Prompt: prompt})
}

// say takes a turn whose whole answer must be text.
func (s *stage) say(ctx context.Context, text string) (harness.Result, error) {
	got := s.turn(ctx, "SAY<<"+text+">>")
	return got, wantAnswer(got, text)
}

// during takes a turn, and calls act once the turn's command has made the file named sign.
func (s *stage) during(ctx context.Context, prompt, sign string, act func(interrupt func())) (harness.Result, error) {
	if err := s.connect(ctx); err != nil {
		return harness.Result{}, err
	}
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	ended := make(chan harness.Result, 1)
	go func() { ended <- s.session.Turn(ctx, plugin.Turn{Prompt: prompt}) }()
	for {
		select {
		case got := <-ended:
			return got, fmt.Errorf("the turn ended before its command ran, with %s", describe(got))
		case <-time.After(10 * time.Millisecond):
			if _, err := os.Stat(s.path(sign)); err == nil {
				act(interrupt)
				return <-ended, nil
			}
		}
	}
}

// duringSilence calls act after a message and a tool's result, when the model
// has fallen silent.
func (s *stage) duringSilence(ctx context.Context, act func(interrupt func())) (harness.Result, error) {
	sign := word("silent")
	prompt := "SAY<<half>> RUN<<touch " + sign + ">>"
	if !s.modelled {
		prompt += " HANG<<600>>"
	}
	// A real CLI is silenced by the model's script and not by HANG: if it dies before it has saved the answer, it may repeat the
	// prompt in a later turn.
	s.model.SetScript(func(request testmodel.Request) testmodel.Reply {
		reply := testmodel.Obey(request)
		if reply.Shell == "" {
			reply.Delay = 10 * time.Minute
		}
		return reply
	})
	defer s.model.SetScript(testmodel.Obey)
	return s.during(ctx, prompt, sign, func(interrupt func()) {
		asked := len(s.model.Requests())
		eventually(time.Second/2, func() bool { return !s.modelled || len(s.model.Requests()) > asked })
		act(interrupt)
	})
}

// eventually reports whether holds became true in time.
func eventually(patience time.Duration, holds func() bool) bool {
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func describe(got harness.Result) string {
	if got.Err != nil {
		return fmt.Sprintf("the failure %q (%s)", got.Err, failure.KindOf(got.Err))
	}
	return fmt.Sprintf("the answer %.200q", got.Answer.Text)
}

func wantAnswer(got harness.Result, want string) error {
	if got.Err != nil {
		return fmt.Errorf("the turn failed as %s: %w", failure.KindOf(got.Err), got.Err)
	}
	if strings.TrimSpace(got.Answer.Text) != want {
		return fmt.Errorf("got %s; want %.200q", describe(got), want)
	}
	return nil
}

func wantFailure(got harness.Result, kind failure.Kind, words string) error {
	switch {
	case failure.KindOf(got.Err) == failure.Unsupported:
		return got.Err
	case failure.KindOf(got.Err) != kind:
		return fmt.Errorf("got %s; want a failure of the kind %s", describe(got), kind)
	case !strings.Contains(got.Err.Error(), words):
		return fmt.Errorf("got %s; want the CLI's words %q in it", describe(got), words)
	}
	return nil
}

func emitted(got harness.Result, kind plugin.EventKind, words string) bool {
	return slices.ContainsFunc(got.Events, func(e plugin.Event) bool { return e.Kind == kind && strings.Contains(e.Text, words) })
}

func wantEvent(got harness.Result, kind plugin.EventKind, words string) error {
	if !emitted(got, kind, words) {
		return fmt.Errorf("no %s event holds %q", kind, words)
	}
	return nil
}
