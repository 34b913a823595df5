package main

import (
	"context"
	"maps"
	"strings"
	"time"

	"hmz.local/sdk/plugin"
)

const weekly = "seven_day"

// A rateLimit is the state of a subscription. Its own fields are of the window that is nearest its limit.
type rateLimit struct {
	window
	Type    string            `json:"rateLimitType"`
	Paid    bool              `json:"isUsingOverage"`
	Windows map[string]window `json:"unifiedWindows"`
}

type window struct {
	Status   string   `json:"status"`
	ResetsAt int64    `json:"resetsAt"` // Unix seconds
	Used     *float64 `json:"utilization"`
}

func (w window) resetAt() time.Time {
	if w.ResetsAt <= 0 {
		return time.Time{}
	}
	return time.Unix(w.ResetsAt, 0)
}

func (r rateLimit) reached() bool {
	return r.Status == "rejected" && (r.ResetsAt == 0 || r.ResetsAt > time.Now().Unix())
}

// family returns the models that a window counts, or "" for all.
func family(name string) string {
	model, _ := strings.CutPrefix(name, weekly+"_")
	if model == "opus" || model == "sonnet" {
		return model
	}
	return ""
}

func (r rateLimit) quota() plugin.Quota {
	windows := map[string]window{r.Type: r.window}
	maps.Copy(windows, r.Windows)
	quota := plugin.Quota{Paid: r.Paid}
	for name, w := range windows {
		known := plugin.Window{Length: plugin.Week, Family: family(name), ResetAt: w.resetAt()}
		switch {
		case name == "five_hour":
			known.Length = 5 * time.Hour
		case name != weekly && known.Family == "": // it is not known which models count in it
			continue
		}
		switch {
		case name == r.Type && r.Status == "rejected":
			known.Used = 1
		case w.Used == nil:
			continue
		default:
			known.Used = *w.Used
		}
		quota.Windows = append(quota.Windows, known)
	}
	return quota
}

// beforeRequest is the id of the hooks that claude waits for before it asks the model.
const beforeRequest plugin.Moment = "before_request"

var beforeRequestEvents = []string{"UserPromptSubmit", "PostToolBatch"}

// onBeforeRequest lets claude send its next request, unless the host knows of a limit. It runs with c.mu held.
func (c *cli) onBeforeRequest(id string) {
	aside := c.turn != nil && c.turn.aside
	c.replyLater(id, func(ctx context.Context) any {
		if aside {
			return object{}
		}
		if err := c.host.Ready(ctx); err != nil {
			return object{"continue": false, "stopReason": err.Error()}
		}
		return object{}
	})
}
