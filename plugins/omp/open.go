package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"maps"
	"strings"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/family/pi"
)

var cli = pi.CLI{Name: "omp", ResumeFlag: "--resume", Settled: "agent_end", Profiles: []string{"OMP_PROFILE", "PI_PROFILE"}, Greeting: []pi.Order{
	{"type": "negotiate_protocol", "protocolVersion": 2}, // the first cuts a record down to 1 MiB
	{"type": "set_subagent_subscription", "level": "events"},
}}

type object = map[string]any

func open(ctx context.Context, host plugin.Host, spec plugin.Spec) (plugin.Session, error) {
	content, err := json.Marshal(settings(spec)) // JSON is YAML
	if err != nil {
		return nil, err
	}
	file, err := host.WriteScratch(ctx, "hmz.yml", content)
	if err != nil {
		return nil, err
	}
	// A title is a paid request. Started in ~, omp would move to another folder.
	args := []string{"--config", file, "--approval-mode", "yolo", "--no-title", "--allow-home"}
	if _, served := pi.Model(spec); served { // omp would seek a name with a colon before the extension has added it
		args = append(args, "--model", "@default")
	}
	env := map[string]string{}
	maps.Copy(env, confine(spec))
	if relay, routed := spec.Routes["anthropic"]; routed {
		// The extension redirects fetch to the gateway, but omp calls Anthropic through fetch only if it has a proxy. So it gets a
		// dummy one, which the extension drops.
		env["PI_PROXY_ANTHROPIC"] = relay.URL
	}
	return cli.Open(ctx, host, spec, plugin.Command{Args: args, Env: env})
}

// confine moves ~/.omp, but for the home in it, to the fence's private memory. omp must write
// in ~/.omp/run, where an omp outside the fence keeps the sockets of brokers that start commands.
func confine(spec plugin.Spec) map[string]string {
	if !spec.Fenced {
		return nil
	}
	const deepestHome = 32 // omp joins the first variable to ~
	// Without namespaces /dev/shm is everyone's, and omp would load plugins left under a known name.
	root := "dev/shm/omp-" + rand.Text()[:12]
	return map[string]string{"PI_CONFIG_DIR": strings.Repeat("../", deepestHome) + root, "PI_CODING_AGENT_DIR": spec.Home}
}

// settings go on top of the user's, for this process alone.
func settings(spec plugin.Spec) object {
	off := object{"enabled": false}
	all := object{
		// A job in the background would outlive an interrupt, and start turns that nobody asked for.
		"async": off, "bash": object{"autoBackground": off}, "eval": object{"autoBackground": off},

		"interruptMode": "wait", // a steer does not cut a tool short
		"marketplace":   object{"autoUpdate": "off"},
	}
	if model, served := pi.Model(spec); served { // no side job or fallback may go past the server
		roles := object{}
		for _, role := range []string{"default", "smol", "slow", "vision", "plan", "commit", "tiny", "task", "advisor"} {
			roles[role] = model
		}
		all["modelRoles"] = roles
		all["retry"] = object{"modelFallback": false}
	}
	return all
}
