package flowverse

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/agent/skill"
	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/flow/flowverse/release"
	"hmz.local/core/internal/flow/interp"
	"hmz.local/core/internal/fsutil/tree"
	contract "hmz.local/sdk/plugin/runner"
)

// stale is the age at which a staging folder is taken to have been left by a process that died.
const stale = 10 * time.Minute

// A Change is a release that was installed.
type Change struct {
	Ref     string `json:"ref"` // @verse/[owner/]name
	Version string `json:"version"`
	From    string `json:"from"` // the version that it replaced, if any
	Commit  string `json:"commit"`
	Asks    []Ask  `json:"asks"`
	Widens  bool   `json:"widens"`
}

// Consent is asked before installed flows are replaced by releases that ask for
// more. If it returns an error, nothing is replaced.
type Consent func(wider []Change) error

// install fetches and checks every release before it swaps any in, so a refusal changes nothing.
func (v verse) install(ctx context.Context, plan []release.Release, consent Consent) ([]Change, error) {
	installed, err := v.records()
	if err != nil {
		return nil, err
	}
	ids := slices.Sorted(maps.Keys(installed))
	changes := make([]Change, len(plan))
	staged := make([]string, len(plan))
	for i, r := range plan {
		// The flow called x and the flows of an owner called x would need the same folder.
		if j := slices.IndexFunc(ids, func(id string) bool { return id == r.Owner || strings.HasPrefix(id, r.ID()+"/") }); j >= 0 {
			return nil, fmt.Errorf("%s and %s would share a folder; keep only one of them installed", r.ID(), ids[j])
		}
		ids = append(ids, r.ID())
		if staged[i], err = tree.Stage(filepath.Join(v.dir, r.ID()), 0o777, stale); err != nil {
			return nil, err
		}
		defer v.dropOwner(r.Owner)
		defer os.RemoveAll(staged[i])
		if changes[i], err = v.stage(ctx, r, staged[i]); err != nil {
			return nil, fmt.Errorf("cannot install %s: %w", r, err)
		}
	}
	wider := slices.DeleteFunc(slices.Clone(changes), func(c Change) bool { return !c.Widens })
	if len(wider) > 0 {
		if err := consent(wider); err != nil {
			return nil, err
		}
	}
	for i, r := range plan {
		if err := tree.Replace(staged[i], filepath.Join(v.dir, r.ID())); err != nil {
			return changes[:i], err
		}
	}
	return changes, nil
}

// stage fills dir with a release, its skills and its record.
func (v verse) stage(ctx context.Context, r release.Release, dir string) (Change, error) {
	change := Change{Ref: v.ref(r.ID()), Version: r.Version, Commit: r.Commit}
	checkout, err := r.URL.Checkout(ctx, r.Commit)
	if err != nil {
		return change, err
	}
	found, err := locateIn(v.runners, checkout, r.Subdir, r.Name)
	if err != nil {
		return change, err
	}
	files, err := found.contents(ctx)
	if err != nil {
		return change, err
	}
	if err := tree.Write(dir, files); err != nil {
		return change, err
	}
	module, err := source{verse: folder(v.runners, "", dir), module: r.Name, file: found.fileInFolder(r.Name)}.load(ctx)
	if err != nil { // the staging folder will be gone when the user reads this, so its path is left out
		return change, errors.New(strings.ReplaceAll(err.Error(), dir+"/", ""))
	}
	change.Asks = asks(module)
	if old, ok := v.record(r.ID()); ok {
		var before []Ask // stays empty if the installed release no longer loads
		if found, ok := v.lookup(r.ID()); ok {
			if module, err := found.load(ctx); err == nil {
				before = asks(module)
			}
		}
		markWider(change.Asks, before)
		change.From = old.Version
		change.Widens = slices.ContainsFunc(change.Asks, func(a Ask) bool { return a.Wider })
	}
	skills, err := addSkills(ctx, dir, module)
	if err != nil {
		return change, err
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // for the < and > of ranges
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(record{v.name, r, skills}) // plain data
	return change, tree.Write(dir, []tree.File{{Path: recordFile, Data: text.Bytes()}})
}

// An Ask is one permission that a flow asks for.
type Ask struct {
	Flow string `json:"flow"` // its name in the module
	Kind string `json:"kind"` // role, commands, environment, trusted, skill or code
	Name string `json:"name"`
	Text string `json:"text"`
	// Wider says that the previous release did not ask for as much. Was is what that release asked for.
	Wider bool   `json:"wider"`
	Was   string `json:"was"`

	grant *grant.Grant
}

// Explain says in plain words what the ask allows, if it is for a grant.
func (a Ask) Explain() []string {
	if a.grant == nil {
		return nil
	}
	return a.grant.Explain()
}

// asks lists what a module's flows ask for. Hidden flows count too, since the others can call them.
func asks(module *interp.Module) (all []Ask) {
	for _, f := range module.Flows {
		granted := func(kind, name string, g grant.Grant) {
			all = append(all, Ask{Flow: f.Name, Kind: kind, Name: name, Text: g.String(), grant: &g})
		}
		for _, role := range f.Roles {
			granted("role", role.Name, role.Grant)
			for _, ref := range role.Skills {
				all = append(all, Ask{Flow: f.Name, Kind: "skill", Name: role.Name, Text: skill.Shown(ref)})
			}
		}
		if f.Runner != nil && f.Runner.Resume == contract.Restart {
			all = append(all, Ask{Flow: f.Name, Kind: "code", Name: f.Runner.Language, Text: "uses files and starts programs by itself, in a fence"})
		}
		granted("commands", "workspace", f.Workspace)
		for _, env := range f.Envs {
			granted("environment", env.Name, env.Grant)
		}
		for _, command := range f.Trusted {
			all = append(all, Ask{Flow: f.Name, Kind: "trusted", Name: command.Name, Text: command.String()})
		}
	}
	return all
}

// markWider marks each ask of now that no ask of before covers.
func markWider(now, before []Ask) {
	for i := range now {
		ask := &now[i]
		ask.Wider = !slices.ContainsFunc(before, func(old Ask) bool {
			if old.Flow != ask.Flow || old.Kind != ask.Kind || old.Name != ask.Name {
				return false
			}
			if ask.Kind != "skill" { // a role has many skills, so none of them is the earlier form of another
				ask.Was = old.Text
			}
			return old.Text == ask.Text || old.grant != nil && old.grant.Covers(*ask.grant)
		})
	}
}

// Shelf returns where the flow at path, which p has found, gets its skills. It is safe for concurrent use.
func (p *Pins) Shelf(path string) *skill.Shelf { return shelfOf(path, isEntry(p.runners, path)) }

// HasFolder reports whether a flow's file is the entry of a folder that belongs to the flow.
func HasFolder(f *interp.Flow) bool {
	if f.Runner != nil {
		return filepath.Base(f.Path) == f.Runner.Entry
	}
	return filepath.Base(f.Path) == entryFile
}

func shelfOf(path string, hasFolder bool) *skill.Shelf {
	if !hasFolder {
		return &skill.Shelf{}
	}
	shelf := &skill.Shelf{Dir: filepath.Dir(path)}
	if v, r, ok := installedAt(nil, path); ok && shelf.Dir == filepath.Join(v.dir, r.ID()) {
		shelf.Installed = r.Skills
	}
	return shelf
}

// CheckSkills returns an error for each skill that the flows name but do not have. It fetches nothing.
func CheckSkills(flows []*interp.Flow) error {
	var faults []error
	for _, f := range flows {
		shelf := shelfOf(f.Path, HasFolder(f))
		for _, role := range f.Roles {
			if err := shelf.Check(role.Skills); err != nil {
				faults = append(faults, fmt.Errorf("%s: role %s: %w", f.Path, role.Name, err))
			}
		}
	}
	return errors.Join(faults...)
}

// addSkills copies into a staged release the skills that its roles name by URL, and returns their names by URL.
func addSkills(ctx context.Context, dir string, module *interp.Module) (map[string][]string, error) {
	shelf := &skill.Shelf{Dir: dir}
	byURL := map[string][]string{}
	fetched := map[string]*skill.Skill{}
	for _, f := range module.Flows {
		for _, role := range f.Roles {
			for _, ref := range role.Skills {
				skills, err := shelf.Get(ctx, []string{ref})
				if err != nil {
					return nil, fmt.Errorf("role %s: %w", role.Name, err)
				}
				var names []string
				for _, s := range skills {
					names = append(names, s.Name)
					fetched[s.Name] = s
				}
				if skill.IsURL(ref) {
					byURL[skill.Shown(ref)] = names
				}
			}
		}
	}
	for _, own := range skill.Names(dir) {
		delete(fetched, own)
	}
	for name, s := range fetched {
		to := filepath.Join(dir, skill.Folder, name)
		if err := errors.Join(os.RemoveAll(to), tree.Write(to, s.Files)); err != nil {
			return nil, err
		}
	}
	return byURL, nil
}
