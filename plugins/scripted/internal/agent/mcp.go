package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// ServersVar holds the MCP servers, as JSON.
const ServersVar = "HMZ_SCRIPTED_MCP"

type object = map[string]any

// useTool takes "name" or "name {arguments}", and says the tool's result.
func useTool(call string) step {
	name, arguments, _ := strings.Cut(strings.TrimSpace(call), " ")
	input := json.RawMessage(cmp.Or(arguments, "{}"))
	if !json.Valid(input) {
		return func(*turn) error { return fmt.Errorf("the arguments of %s are not JSON: %s", name, input) }
	}
	return guarded(name, "", input, func(t *turn) error {
		t.send(Message{Type: Used, Text: name + " " + string(input)})
		var result string
		if err := t.meanwhile(func(ctx context.Context) (err error) {
			result, err = callTool(ctx, name, input)
			return err
		}); err != nil {
			return err
		}
		return say(result)(t)
	})
}

// callTool asks the first server that has the tool.
func callTool(ctx context.Context, name string, input json.RawMessage) (string, error) {
	var servers []mcpClient
	_ = json.Unmarshal([]byte(os.Getenv(ServersVar)), &servers) // unset is none
	for _, server := range servers {
		has, err := server.offers(ctx, name)
		if err != nil {
			return "", err
		}
		if !has {
			continue
		}
		result, err := server.send(ctx, "tools/call", object{"name": name, "arguments": input})
		var texts []string
		for _, part := range result.Content {
			texts = append(texts, part.Text)
		}
		if result.IsError {
			return "error: " + strings.Join(texts, "\n"), err
		}
		return strings.Join(texts, "\n"), err
	}
	return "", fmt.Errorf("no MCP server offers the tool %q", name)
}

// An mcpClient speaks as much of streamable HTTP as one call takes.
type mcpClient struct {
	plugin.MCPServer
	session string
}

type mcpTool struct{ Name string }

type mcpResult struct {
	Tools   []mcpTool
	Content []struct{ Text string }
	IsError bool
}

func (c *mcpClient) offers(ctx context.Context, name string) (bool, error) {
	hello := object{"protocolVersion": "2025-06-18", "capabilities": object{}, "clientInfo": object{"name": Model, "version": Version}}
	if _, err := c.send(ctx, "initialize", hello); err != nil {
		return false, err
	}
	if _, err := c.send(ctx, "notifications/initialized", object{}); err != nil {
		return false, err
	}
	listed, err := c.send(ctx, "tools/list", object{})
	return slices.Contains(listed.Tools, mcpTool{name}), err
}

func (c *mcpClient) send(ctx context.Context, method string, params object) (mcpResult, error) {
	message := object{"jsonrpc": "2.0", "method": method, "params": params}
	if !strings.HasPrefix(method, "notifications/") {
		message["id"] = 1
	}
	body, _ := json.Marshal(message) // its parts are known to be JSON
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL, bytes.NewReader(body))
	if err != nil {
		return mcpResult{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	request.Header.Set("Authorization", "Bearer "+c.Token)
	if c.session != "" {
		request.Header.Set("Mcp-Session-Id", c.session)
	}
	response, err := http.DefaultClient.Do(request)
	if err == nil {
		defer response.Body.Close()
		c.session = cmp.Or(response.Header.Get("Mcp-Session-Id"), c.session)
		body, err = io.ReadAll(response.Body)
	}
	if err != nil {
		return mcpResult{}, failure.New(failure.Dropped, "MCP server %s: %v", c.Name, err)
	}
	for line := range bytes.Lines(body) { // one document, or a stream of events
		var reply struct{ Result *mcpResult }
		if json.Unmarshal(bytes.TrimPrefix(line, []byte("data:")), &reply) == nil && reply.Result != nil {
			return *reply.Result, nil
		}
	}
	if response.StatusCode == http.StatusAccepted {
		return mcpResult{}, nil
	}
	return mcpResult{}, fmt.Errorf("MCP server %s answered %s with HTTP %d: %.500s", c.Name, method, response.StatusCode, bytes.TrimSpace(body))
}
