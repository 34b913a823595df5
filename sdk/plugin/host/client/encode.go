package client

import (
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/wire"
)

func encodeSpec(spec plugin.Spec) *wire.Open {
	open := &wire.Open{
		Model: wire.Text(spec.Model), Effort: wire.Text(spec.Effort),
		Workdir: wire.Text(spec.Workdir), Home: wire.Text(spec.Home),
		Resume: spec.Resume, Fork: spec.Fork, Root: spec.Root, Fenced: spec.Fenced, Anchored: spec.Anchored,
		Name: spec.Name, Program: wire.Text(spec.Program), PatienceMs: spec.Patience.Milliseconds(),
		EndpointUrl: spec.Endpoint.URL, EndpointToken: spec.Endpoint.Token, EndpointHost: spec.Endpoint.Host, EndpointApiKey: spec.Endpoint.APIKey,
		Account: spec.Account, Variables: spec.Variables, DisallowedTools: spec.DisallowedTools,
		Skills: wire.Text(spec.Skills), ReadOnly: spec.ReadOnly, Connectors: spec.Connectors,
		ShellPrefix: wire.Text(spec.ShellPrefix), ToolServerUrl: spec.ToolServer.URL, ToolServerToken: spec.ToolServer.Token,
		HomeGranted: spec.HomeGranted, SignIns: spec.SignIns, ProjectSettings: spec.ProjectSettings, JoinsPieces: true,
	}
	for name, route := range spec.Routes {
		open.Routes = append(open.Routes, &wire.Route{Name: name, Url: route.URL, Token: route.Token, Host: route.Host})
	}
	for _, moment := range spec.Hooks {
		open.Hooks = append(open.Hooks, string(moment))
	}
	for _, server := range spec.MCP {
		open.Mcp = append(open.Mcp, encodeServer(server))
	}
	if spec.HookServer.URL != "" {
		open.HookServer = encodeServer(spec.HookServer)
	}
	if spec.Text != nil {
		open.Text = &wire.TextCommand{}
		for _, group := range spec.Text.Args {
			open.Text.Args = append(open.Text.Args, &wire.ArgGroup{Words: group.Words, Optional: group.Optional})
		}
	}
	return open
}

func encodeServer(server plugin.MCPServer) *wire.McpServer {
	return &wire.McpServer{Name: server.Name, Url: server.URL, Token: server.Token}
}

func decodeHook(hook *wire.Hook) plugin.Hook {
	return plugin.Hook{
		Moment: plugin.Moment(hook.GetMoment()), Tool: hook.GetTool(), Input: hook.GetInput(), Command: hook.GetCommand(),
		Subagent: hook.GetSubagent(), Text: hook.GetText(),
	}
}

func decodeSpent(spent *wire.Spent) []plugin.Usage {
	usage := make([]plugin.Usage, len(spent.GetModels()))
	for i, u := range spent.GetModels() {
		usage[i] = decodeUsage(u)
	}
	return usage
}

func decodeUsage(u *wire.Usage) plugin.Usage {
	return plugin.Usage{
		Model: u.GetModel(), Input: u.GetInput(), Output: u.GetOutput(),
		CacheRead: u.GetCacheRead(), CacheWrite: u.GetCacheWrite(), Reasoning: u.GetReasoning(), Cost: u.Cost,
		CacheWriteHour: u.GetCacheWriteHour(), Searches: u.GetSearches(),
		Tier: u.GetTier(), Region: u.GetRegion(), Prompt: u.GetPrompt(), Unknown: u.GetUnknown(),
	}
}

func decodeQuota(encoded *wire.Quota) plugin.Quota {
	quota := plugin.Quota{Paid: encoded.GetPaid()}
	for _, w := range encoded.GetWindows() {
		quota.Windows = append(quota.Windows, plugin.Window{
			Length: time.Duration(w.GetSeconds()) * time.Second, Family: w.GetFamily(), Used: w.GetUsed(), ResetAt: wire.Time(w.GetResetAt()),
		})
	}
	return quota
}
