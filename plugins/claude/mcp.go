package main

import (
	"time"

	"hmz.local/sdk/plugin"
)

const (
	serversID = "mcp-status" // the id of the adapter's mcp_status request
	// claude gives a server 30 s to start, and does not hold up the prompt for it.
	serversPause    = 2 * time.Second
	mostServerLooks = 20
)

// A serverState is an MCP server in the init line, which has no Error, or in the answer to mcp_status.
type serverState struct{ Name, Status, Error string }

func (s serverState) failed() bool { return s.Status == "failed" || s.Status == "needs-auth" }

// A serverWatch follows the MCP servers of one process until each has started or failed.
type serverWatch struct {
	looks       int
	asking      bool
	unexplained []serverState // they have failed, and claude has yet to say why
	told        map[string]bool
}

// watchServers sees each line before the turn does.
func (c *cli) watchServers(l *line, data []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case l.Type == "system" && l.Subtype == "init":
		var init struct {
			Servers []serverState `json:"mcp_servers"`
		}
		plugin.DecodeJSON(data, &init)
		c.onServersListed(init.Servers)
	case l.Type == "control_response" && l.Response.RequestID == serversID:
		var reply struct {
			Response struct {
				Response struct{ MCPServers []serverState }
			}
		}
		plugin.DecodeJSON(data, &reply)
		c.onServersExplained(reply.Response.Response.MCPServers)
	case l.Type == "result": // the process may be ended before it explains, so report the failures now
		c.tellOfServers(c.servers.unexplained)
	}
}

func (c *cli) onServersListed(servers []serverState) {
	c.servers.unexplained = nil
	for _, server := range servers {
		if server.failed() && !c.servers.told[server.Name] {
			c.servers.unexplained = append(c.servers.unexplained, server)
			c.askOfServers(0)
		}
	}
	c.awaitServers(servers)
}

func (c *cli) onServersExplained(servers []serverState) {
	c.servers.asking = false
	c.tellOfServers(servers)
	c.awaitServers(servers)
}

func (c *cli) awaitServers(servers []serverState) {
	for _, server := range servers {
		if server.Status == "pending" {
			c.askOfServers(serversPause)
		}
	}
}

func (c *cli) askOfServers(after time.Duration) {
	if c.servers.asking || c.servers.looks == mostServerLooks {
		return
	}
	c.servers.asking = true
	c.servers.looks++
	time.AfterFunc(after, func() {
		// Unlike c.send, this leaves a claude whose input is closed to finish its log.
		_ = plugin.WriteJSON(c.process, requestLine(serversID, object{"subtype": "mcp_status"}))
	})
}

func (c *cli) tellOfServers(servers []serverState) {
	for _, server := range servers {
		if !server.failed() || c.servers.told[server.Name] {
			continue
		}
		if c.servers.told == nil {
			c.servers.told = map[string]bool{}
		}
		c.servers.told[server.Name] = true
		cause, advice := server.Error, "Try it with `claude mcp list`. If it starts there, it needs something that the role's fence withholds."
		if server.Status == "needs-auth" {
			cause, advice = "it wants a sign-in", "Sign in to it with /mcp in claude."
		}
		c.host.Emit(plugin.ServerNotice(server.Name, cause, advice))
	}
}
