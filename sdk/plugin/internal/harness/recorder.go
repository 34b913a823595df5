package harness

import (
	"context"
	"slices"
	"sync"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/host/client"
)

// A recorder is a client.Host that keeps what it is told.
type recorder struct {
	config Config
	*client.Files

	mu      sync.Mutex    // guards the fields below
	changed chan struct{} // closed and replaced at each update
	id      string
	starts  []plugin.Command
	events  []plugin.Event
	usage   []plugin.Usage
}

func (r *recorder) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	close(r.changed)
	r.changed = make(chan struct{})
}

func (r *recorder) Start(_ context.Context, command plugin.Command) (client.Process, error) {
	r.update(func() { r.starts = append(r.starts, command) })
	env := slices.Concat([]string{"PWD=" + r.config.Spec.Workdir}, r.config.Env)
	for name, value := range command.Env {
		env = append(env, name+"="+value)
	}
	argv, err := r.Redirect(slices.Concat([]string{r.config.Program}, command.Args), command.Output)
	if err != nil {
		return nil, err
	}
	return r.config.Start(argv, r.config.Spec.Workdir, env)
}

func (r *recorder) Ask(_ context.Context, question plugin.Question) (string, error) {
	if r.config.Answer == nil {
		return "", nil
	}
	return r.config.Answer(question), nil
}

func (r *recorder) Hook(_ context.Context, hook plugin.Hook) (plugin.Verdict, error) {
	if r.config.Hook == nil {
		return plugin.Verdict{}, nil
	}
	return r.config.Hook(hook), nil
}

func (r *recorder) Identify(id string) {
	r.Own(id)
	r.update(func() { r.id = id })
}

func (r *recorder) Emit(events []plugin.Event) {
	r.update(func() { r.events = append(r.events, events...) })
}
func (r *recorder) Spend(usage []plugin.Usage) { r.update(func() { r.usage = usage }) }
func (*recorder) Ready(context.Context) error  { return nil }
func (*recorder) Quota(plugin.Quota)           {}
