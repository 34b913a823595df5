package doctor

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/proxy"
	"hmz.local/core/internal/run/plan"
)

// A Verdict is what one role may do with a path or a host.
type Verdict struct {
	Role   string `json:"role"`
	Target string `json:"target"` // the path with its links resolved, or host:port
	Access string `json:"access"` // none, read or write; open or blocked; unknown
	Rule   string `json:"rule"`   // the path or host pattern that decides
	Why    string `json:"why"`
}

// Why says what decides target for a role of the request's flow, or for each of
// them and the flow's commands.
func Why(ctx context.Context, request plan.Request, role, target string) (verdicts []Verdict, err error) {
	roles := []string{role}
	if role == "" {
		f, err := flowverse.Find(request.Workspace, request.Flow)
		if err != nil {
			return nil, err
		}
		roles = nil
		for _, declared := range f.Roles {
			roles = append(roles, declared.Name)
		}
		roles = append(roles, "workspace")
	}
	for _, name := range roles {
		verdict := Verdict{Target: target, Access: "unknown"}
		switch policy, err := plan.PolicyFor(ctx, request, name); {
		case err != nil && role != "":
			return nil, err
		case err != nil:
			verdict.Why = err.Error()
		case isPath(request.Workspace, target):
			verdict = whyPath(policy, locate(request.Workspace, target))
		default:
			verdict = whyHost(policy, target)
		}
		verdict.Role = name
		verdicts = append(verdicts, verdict)
	}
	return verdicts, nil
}

// isPath tells a path from a host. A bare word counts as a host, unless the workspace has a file of that name.
func isPath(workspace, target string) bool {
	_, err := os.Lstat(filepath.Join(workspace, target))
	return !strings.Contains(target, "://") && (err == nil || strings.Contains(target, "/") || strings.ContainsAny(target[:1], ".~"))
}

// locate resolves the links in as much of a path as exists.
func locate(workspace, path string) string {
	path, _ = paths.Expand(path) // with no home, ~ is a name like any other
	if !filepath.IsAbs(path) {
		path = filepath.Join(workspace, path)
	}
	return fence.Resolved(path)
}

func whyPath(policy fence.Policy, path string) Verdict {
	rule := policy.RuleFor(path)
	return Verdict{Target: path, Access: string(rule.Access), Rule: rule.Path, Why: rule.Why}
}

func whyHost(policy fence.Policy, target string) Verdict {
	address := &url.URL{Host: target}
	if parsed, err := url.Parse(target); err == nil && parsed.Host != "" {
		address = parsed
	}
	verdict := Verdict{Target: net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "443")), Access: "open", Why: `online = "all"`}
	if policy.Online {
		return verdict
	}
	var listed bool
	if verdict.Rule, listed = proxy.Match(policy.Hosts, verdict.Target); listed {
		verdict.Why = `online = "none", but the grant or the CLI names it`
	} else {
		verdict.Access, verdict.Why = "blocked", `online = "none"; to open it, add it to the grant's hosts or to fence.hosts in your settings`
		if len(policy.Hosts) > 0 {
			verdict.Why += "; open now: " + strings.Join(policy.Hosts, ", ")
		}
	}
	return verdict
}
