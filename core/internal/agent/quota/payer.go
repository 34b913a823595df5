// Package quota keeps what this machine knows of each account's limits: how much of its
// subscription is used, and how long it must be left alone. All runs share these records.
package quota

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/fsutil/filelock"
	"hmz.local/sdk/plugin/failure"
)

// The folders of the records.
const (
	restsDir    = "resting"
	readingsDir = "quota"
	refusalsDir = "refused"
)

// A Payer is an account with the key that it has now. Limits are recorded by payer.
type Payer struct {
	CLI, Account string
	Key          string // a fingerprint, since the shell's key can change at any time
}

func (p Payer) String() string { return p.CLI + "@" + cmp.Or(p.Account, "local") }

// file returns the path of one of the payer's records. The name includes a digest of
// hmz's home, since another home may have an account of the same name.
func (p Payer) file(folder string) (string, error) {
	dir, err := paths.Machine()
	home, homeErr := paths.Home()
	name := fmt.Sprintf("%s-%.4x", p, sha256.Sum256([]byte(home)))
	return filepath.Join(dir, folder, url.PathEscape(name)), cmp.Or(err, homeErr)
}

// A record is the content of one file. Its value applies only to the payer's key that it names.
type record[T any] struct {
	Key   string `json:"key"`
	Value T      `json:"value"`
}

// load returns the zero value unless there is a good record for the payer's key.
func load[T any](payer Payer, folder string) (value T) {
	path, err := payer.file(folder)
	if err != nil {
		return value
	}
	var stored record[T]
	text, _ := os.ReadFile(path) // a missing file is usual
	if json.Unmarshal(text, &stored) != nil || stored.Key != payer.Key {
		return value
	}
	return stored.Value
}

// update changes a record, one process at a time.
func update[T any](payer Payer, folder string, change func(T) T) error {
	path, err := payer.file(folder)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := filelock.Take(dir, filelock.Exclusive); err != nil {
		return err
	}
	text, err := json.Marshal(record[T]{payer.Key, change(load[T](payer, folder))})
	if err != nil {
		return err
	}
	// The file is not synced: a record that a power cut loses is soon learnt again.
	if err := os.WriteFile(path+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// Forget drops all that is known of an account's limits, as when it signs in anew.
func Forget(cli, account string) {
	for _, folder := range []string{restsDir, readingsDir, refusalsDir} {
		if path, err := (Payer{CLI: cli, Account: account}).file(folder); err == nil {
			_ = os.Remove(path) // a missing file is usual
		}
	}
}

// IsLimit reports whether a failure of that kind lifts with time.
func IsLimit(kind failure.Kind) bool { return kind == failure.Throttled || kind == failure.Spent }

// A Rest is a period in which no run sends requests for a payer, after it has met a limit.
type Rest struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// Model is the model that met the limit, as the user named it. "" is the CLI's default.
	Model string `json:"model"`
	// Family, unless "", extends the rest to every model with this word in its name.
	Family string `json:"family,omitempty"`
	All    bool   `json:"all,omitempty"` // every model rests
}

// RestAfter returns the rest that follows a limit. A rate limit applies to one
// model, and a spent quota to the whole account, unless the vendor names a family.
func RestAfter(limit *failure.Error, model string, until time.Time) Rest {
	return Rest{Since: time.Now(), Until: until, Model: model, Family: limit.Family, All: limit.Kind == failure.Spent && limit.Family == ""}
}

// Covers reports whether the rest applies to a model.
func (r Rest) Covers(model string) bool {
	return r.All || model == r.Model || inFamily(model, r.Family)
}

func inFamily(model, family string) bool {
	return family != "" && strings.Contains(strings.ToLower(model), family)
}

// Rest tells every run on this machine to leave the payer alone. It ignores
// errors, since a lost rest costs only a request that the server refuses.
func (p Payer) Rest(rest Rest) {
	_ = update(p, restsDir, func(rests []Rest) []Rest {
		rests = slices.DeleteFunc(rests, func(old Rest) bool { return time.Until(old.Until) <= 0 })
		return append(rests, rest)
	})
}

// Rests returns the rests that have not ended by now, the last to end first.
func (p Payer) Rests(now time.Time) []Rest {
	rests := slices.DeleteFunc(load[[]Rest](p, restsDir), func(r Rest) bool { return !r.Until.After(now) })
	slices.SortFunc(rests, func(a, b Rest) int { return b.Until.Compare(a.Until) })
	return rests
}

// rounding absorbs floating-point error, so that 80% used is seen to reach a reserve of 20%.
const rounding = 1e-9

// A Consumer is one model that is used at one payer's expense.
type Consumer struct {
	Payer
	Model string // "" for the CLI's default
	// ExtraUsage says that the user lets the vendor bill on top of the plan.
	ExtraUsage bool
	// Metered says that the payer is a key, which is billed for each request.
	Metered bool
	// SignIn is the file of the payer's sign-in, or "". Limits that were recorded before
	// the file last changed are ignored, since they may be another subscription's.
	SignIn string
}

// Limit returns the limit that keeps the consumer from making a request now, or nil. Of
// several, it returns the last to lift. reserve is the share of each window to leave unused.
func (c Consumer) Limit(now time.Time, reserve float64) (limit *failure.Error) {
	hold := func(kind failure.Kind, until time.Time, why string) {
		if until.After(now) && (limit == nil || until.After(limit.ResetAt)) {
			limit = &failure.Error{Kind: kind, Message: why, ResetAt: until}
		}
	}
	for _, rest := range c.Rests(now) {
		if rest.Covers(c.Model) && c.stillApplies(rest.Since) {
			hold(failure.Throttled, rest.Until, "it has met a limit")
		}
	}
	reading := c.current(now)
	if !c.ExtraUsage {
		hold(failure.Spent, reading.PaidUntil, "its plan is used up, and extra usage costs money; `extra_usage: true` in a role's settings allows that")
	}
	for _, w := range reading.Windows {
		switch {
		case !c.countsIn(w) && c.Model != "": // skip another family's window, unless the model is the CLI's default, whose family is unknown
		case reserve > 0 && w.Used >= 1-reserve-rounding:
			hold(failure.Spent, w.endsAt(), fmt.Sprintf("its %s window has %s left, and the reserve is %s", w.Name, Percent(1-w.Used), Percent(reserve)))
		case w.Used >= 1 && c.countsIn(w) && !c.ExtraUsage:
			hold(failure.Spent, w.endsAt(), "its "+w.Name+" window is used up")
		}
	}
	return limit
}

// stillApplies reports whether the sign-in is unchanged since a limit was recorded.
// A file that is dated in the future counts as unchanged.
func (c Consumer) stillApplies(recorded time.Time) bool {
	info, err := os.Stat(c.SignIn)
	return err != nil || !info.ModTime().After(recorded) || info.ModTime().After(time.Now())
}

// current returns the part of the payer's reading that still applies to its sign-in.
func (c Consumer) current(now time.Time) Reading {
	reading := c.Reading(now)
	if !c.stillApplies(reading.SeenAt) {
		return Reading{}
	}
	reading.Windows = slices.DeleteFunc(reading.Windows, func(w Window) bool { return !c.stillApplies(w.SeenAt) })
	return reading
}

func (c Consumer) countsIn(w Window) bool { return w.Family == "" || inFamily(c.Model, w.Family) }

// Headroom returns the share that is left of the consumer's fullest window, if any is known.
func (c Consumer) Headroom(now time.Time) (left float64, known bool) {
	left = 1
	for _, w := range c.current(now).Windows {
		if c.countsIn(w) {
			left = min(left, 1-w.Used)
			known = true
		}
	}
	return left, known
}

// Percent formats a share, such as "12.5%".
func Percent(share float64) string { return fmt.Sprintf("%g%%", math.Round(share*1000)/10) }
