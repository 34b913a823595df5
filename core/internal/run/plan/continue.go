package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"hmz.local/core/internal/agent/archive"
	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/run/resume"
	"hmz.local/sdk/plugin"
)

// A Continue asks for the flow of an earlier run to be run again, on the request's task and
// where that run left off. Whatever the rest of the request leaves empty is as it was then.
type Continue struct {
	Epic string // "" is the newest of the workspace
}

// Previous returns the run that this one resumes or continues, or nil.
func (p *Plan) Previous() *resume.Earlier { return cmp.Or(p.Earlier, p.Continued) }

// loadContinued finds the run to continue.
func loadContinued(ctx context.Context, p *Plan, in *inputs) (err error) {
	request := &p.Request
	if request.Resume != nil {
		return errors.New("a run can resume an earlier one or continue it, but not both")
	}
	query := resume.Query{Workspace: request.Workspace, Epic: request.Continue.Epic, Continues: true}
	if p.Continued, err = resume.Load(ctx, query, request.Task, in.params); err != nil {
		return err
	}
	request.Flow = cmp.Or(request.Flow, p.Continued.Flow)
	p.note("continuing " + p.Continued.Name)
	return nil
}

// planConversations finds the conversations that the roles which can write go on in.
func planConversations(p *Plan) {
	chain := p.Previous().Chain()
	if p.Earlier != nil { // what this run continues lies behind the first of its own epics
		first := slices.IndexFunc(chain, func(s epic.Summary) bool { return s.Began.PickedUp == "" })
		if first < 0 {
			return
		}
		chain = chain[first+1:]
	}
	last := resume.LastConversations(chain)
	p.Conversations = map[string]archive.Conversation{}
	for _, a := range p.Agents {
		c, spoke := last[a.Role]
		switch {
		case !spoke || p.Role(a.Role).Grant.Local != grant.All:
		case c.CLI == a.Adapter.Name && a.Adapter.Manifest.Can(plugin.CanResume):
			p.Conversations[a.Role] = c
		case p.Continued != nil:
			p.note(fmt.Sprintf("role %s starts afresh, since %s cannot go on with the conversation that it had on %s", a.Role, a.Adapter.Name, c.CLI))
		}
	}
}
