package main

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"net/url"
	"path"
	"sync"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/acp"
	"hmz.local/sdk/plugin/failure"
)

var (
	//go:embed register.mjs
	registerScript []byte
	//go:embed hook.mjs
	hookScript []byte
)

const pluginName = "hmz-hooks"

// hookCommand is followed by a moment. hook.mjs answers in its place; if it ever did run, it would block.
const hookCommand = "exit 2 # hmz-hook "

// marker is a skill that the model never sees. kimi lists it only if it has loaded the plugin.
const marker = "---\nname: " + pluginName + "\ndescription: hmz's hooks are loaded.\ndisable-model-invocation: true\n---\nNothing to do.\n"

var hookEvents = map[plugin.Moment]string{
	plugin.PreToolUse: "PreToolUse", plugin.SubagentStart: "SubagentStart", plugin.SubagentStop: "SubagentStop",
}

// openHooked starts kimi with a plugin that holds the flow's hooks. ACP's own
// permission requests would not do: kimi never asks about a read, or an edit in a git tree.
func openHooked(ctx context.Context, host plugin.Host, spec plugin.Spec, quirks acp.Quirks) (*acp.Session, error) {
	register, err := writePlugin(ctx, host, spec)
	if err != nil {
		return nil, err
	}
	quirks.Command.Env["NODE_OPTIONS"] = "--import=" + (&url.URL{Scheme: "file", Path: register}).String()
	loaded := make(chan struct{})
	seen := sync.OnceFunc(func() { close(loaded) })
	quirks.Commands = func(update json.RawMessage) {
		if bytes.Contains(update, []byte(`"skill:`+pluginName+`"`)) {
			seen()
		}
	}
	agent, err := acp.Open(ctx, host, spec, quirks)
	if err != nil {
		return nil, err
	}
	err = spec.SetUp(ctx, "loading hooks", func(ctx context.Context) error {
		select {
		case <-loaded:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	if err != nil {
		return nil, failure.New(failure.Unsupported, "kimi did not load the flow's hooks; they work with version %s from npm", manifest.Tested[0])
	}
	return agent, nil
}

// writePlugin writes the kimi plugin that holds the flow's hooks, and returns the path of the script that registers it.
func writePlugin(ctx context.Context, host plugin.Host, spec plugin.Spec) (register string, err error) {
	var hooks []map[string]any
	for _, moment := range spec.Hooks {
		hooks = append(hooks, map[string]any{"event": hookEvents[moment], "command": hookCommand + string(moment), "timeout": 600})
	}
	described, _ := json.Marshal(map[string]any{"name": pluginName, "hooks": hooks}) // strings and numbers
	server, _ := json.Marshal(spec.HookServer)
	for name, content := range map[string][]byte{
		"kimi.plugin.json": described, "server.json": server, "SKILL.md": []byte(marker), "hook.mjs": hookScript,
	} {
		if _, err := host.WriteScratch(ctx, path.Join(pluginName, name), content); err != nil {
			return "", err
		}
	}
	return host.WriteScratch(ctx, path.Join(pluginName, "register.mjs"), registerScript)
}
