// Package settings reads and writes the user's settings.yaml, and a project's
// defaults.yaml and plugins.lock. Every fault in them is reported with its file
// and line.
package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/price"
	"hmz.local/core/internal/config/secret"
	"hmz.local/sdk/plugin"
)

const (
	fileName  = "settings.yaml"
	sizeLimit = 4 << 20
)

var topKeys = []string{"checkpoints", "details", "diffs", "notify", "phone", "clis", "accounts", "prices", "fence", "fallbacks", "env", "agent", "roles", "verifier", "runtimes", "forges", "enable_sentry", "sentry_dsn"}

// Settings is settings.yaml as it was when loaded.
type Settings struct {
	// Details shows tool calls and reasoning.
	Details bool `yaml:"details"`
	// Diffs records what each turn changes in a git repository.
	Diffs bool `yaml:"diffs"`
	// Checkpoints keeps the workspace as each run starts and ends.
	Checkpoints bool `yaml:"checkpoints"`
	// Notify is a command to run when a run ends, asks or meets a limit.
	Notify string `yaml:"notify"`
	// CLIs are the agents that the user added, by name.
	CLIs map[string]AddedCLI
	// Fallbacks say what follows a failed turn.
	Fallbacks []Fallback
	// Accounts holds the variables that the settings give to accounts.
	Accounts Accounts
	// Fence holds the paths and hosts that every fence opens. Its levels are not set.
	Fence grant.Grant
	// Prices are the rates that the user set, by model.
	Prices map[string]price.Rates
	// Scopes are the variables of environments, agents and checks.
	Scopes Scopes
	// Runtimes are the saved machines, in the file's order.
	Runtimes []Runtime
	// Forges are the servers of repositories, by HOST or HOST:PORT.
	Forges map[string]Forge
	// Phone is nil unless the user has set one up.
	Phone *Phone

	doc *document
}

// Load reads the settings. It takes no lock, and a missing file is empty.
func Load() (*Settings, error) {
	home, err := paths.Home()
	if err != nil {
		return nil, err
	}
	doc, err := readDocument(filepath.Join(home, fileName), sizeLimit)
	if err != nil {
		return nil, err
	}
	return newSettings(doc)
}

func newSettings(doc *document) (*Settings, error) {
	keys, err := doc.entries(doc.root)
	if err != nil {
		return nil, err
	}
	for _, pair := range keys {
		if lower := strings.ToLower(pair.key.Value); lower != pair.key.Value && slices.Contains(topKeys, lower) {
			return nil, doc.errorf(pair.key, "write %s in lower case", pair.key.Value)
		}
	}
	s := &Settings{Diffs: true, Checkpoints: true, doc: doc}
	for _, f := range fieldsOf(s) {
		if err := s.unmarshal(f.key, f.target); err != nil {
			return nil, err
		}
	}
	// All the faults of the first faulty section are reported.
	var faults [9]error
	s.CLIs, faults[0] = decodeMap(doc, s.value("clis"), doc.addedCLI)
	s.Accounts, faults[1] = doc.accounts(s.value("accounts"))
	s.Prices, faults[2] = doc.prices(s.value("prices"))
	s.Fence, faults[3] = doc.fence(s.value("fence"))
	s.Fallbacks, faults[4] = doc.fallbacks(s.value("fallbacks"))
	s.Runtimes, faults[5] = doc.runtimes(s.value("runtimes"))
	s.Scopes, faults[6] = s.scopes()
	s.Forges, faults[7] = doc.forges(s.value("forges"))
	s.Phone, faults[8] = doc.phone(s.value("phone"))
	s.Scopes.ForgeTokens = tokenVariables(s.Forges)
	s.Scopes.PhoneSecrets = s.Phone.variables()
	if err := cmp.Or(faults[:]...); err != nil {
		return nil, doc.blameStray(err)
	}
	return s, nil
}

// value returns what a top-level key holds, or a zero node.
func (s *Settings) value(key string) *yaml.Node {
	node, _ := s.doc.member(key) // Load has checked the top level
	return node
}

// unmarshal reads one top-level key as [yaml.Unmarshal] would, and leaves into
// alone if the key is absent. The error names the line of each fault.
func (s *Settings) unmarshal(key string, into any) error {
	node := s.value(key)
	if node.IsZero() {
		return nil
	}
	err := node.Decode(into)
	if mismatch, ok := errors.AsType[*yaml.TypeError](err); ok {
		var faults []error
		for _, fault := range mismatch.Errors {
			line, message := cutLine(fault)
			faults = append(faults, fmt.Errorf("%s:%d: %s: %s; mend or remove the value", s.doc.path, line, key, message))
		}
		return errors.Join(faults...)
	}
	if err != nil {
		return s.doc.errorf(node, "%s: %w", key, err)
	}
	return nil
}

// Path returns the settings file's path, for use in a message.
func Path() string {
	home, _ := paths.Home() // without a home, the file's name alone will do
	return filepath.Join(home, fileName)
}

// SetGeneral writes the keys details and notify. An empty command removes its key.
func SetGeneral(details bool, notify string) error {
	if secret.LooksLikeKey(notify) {
		return errors.New("the notify command holds a key, and settings.yaml is no place for one; have the command read it from a file")
	}
	return update(func(root *yaml.Node) error {
		if details || indexOf(root, "details") >= 0 {
			put(root, "details", plainScalar(strconv.FormatBool(details)))
		}
		if notify == "" {
			drop(root, "notify")
		} else {
			put(root, "notify", scalar(notify))
		}
		return nil
	})
}

// Reports returns enable_sentry, which is nil until the user has answered, and
// sentry_dsn. Load does not check these keys, so a fault in them cannot stop a run.
func (s *Settings) Reports() (consent *bool, dsn string, err error) {
	err = errors.Join(s.unmarshal("enable_sentry", &consent), s.unmarshal("sentry_dsn", &dsn))
	return consent, strings.TrimSpace(dsn), err
}

// SetReports writes enable_sentry.
func SetReports(consent bool) error {
	return update(func(root *yaml.Node) error {
		put(root, "enable_sentry", plainScalar(strconv.FormatBool(consent)))
		return nil
	})
}

// Accounts holds accounts.<cli>.<name>.env, by CLI and then by name.
type Accounts map[string]map[string]Variables

func (d *document) accounts(node *yaml.Node) (Accounts, error) {
	return decodeMap(d, node, func(cli, named *yaml.Node) (map[string]Variables, error) {
		if !plugin.ValidName(cli.Value) {
			return nil, d.errorf(cli, "%.80q cannot name a CLI; write accounts.<cli>.<name>.env", cli.Value)
		}
		all, err := decodeMap(d, named, func(name, body *yaml.Node) (Variables, error) {
			if !paths.IsName(name.Value) {
				return nil, d.errorf(name, "%.80q cannot name an account; use letters, digits and ._-", name.Value)
			}
			return d.envOnly("accounts."+cli.Value+"."+name.Value, body)
		})
		// An account without the key env is not declared by the settings.
		maps.DeleteFunc(all, func(_ string, env Variables) bool { return env == nil })
		return all, err
	})
}

// fence reads the paths and hosts that the user opens to every role and command.
func (d *document) fence(node *yaml.Node) (extra grant.Grant, err error) {
	fields := []field{{key: "read", target: &extra.Read}, {key: "write", target: &extra.Write}, {key: "hosts", target: &extra.Hosts}}
	err = d.eachField(node, fields, func(f field, value *yaml.Node) error {
		if err := d.decodeField("fence", f, value); err != nil {
			return err
		}
		if _, err := grant.Complete(grant.Grant{Online: grant.None, Read: extra.Read, Write: extra.Write, Hosts: extra.Hosts}); err != nil {
			return d.errorf(value, "fence: %w", err)
		}
		return nil
	})
	return extra, err
}

const longContext = "long_context"

var (
	tokenRates = []string{"input", "output", "cache_read", "cache_write", "cache_write_1h"}
	modelRates = slices.Concat(tokenRates, []string{"web_search", "fast", longContext})
	bandRates  = slices.Concat(tokenRates, []string{"above"})
)

// prices reads the user's own rates, by model.
func (d *document) prices(node *yaml.Node) (map[string]price.Rates, error) {
	return decodeMap(d, node, func(model, body *yaml.Node) (price.Rates, error) {
		named, long, err := d.rates(body, modelRates)
		if err != nil {
			return price.Rates{}, err
		}
		rates, ok := price.NewRates(named)
		if !ok {
			return rates, d.errorf(model, "prices: %.80s needs both input and output, each 0 or more US dollars for a million tokens", model.Value)
		}
		if long != nil {
			rates.Bands, err = d.band(long)
		}
		return rates, err
	})
}

func (d *document) band(node *yaml.Node) ([]price.Band, error) {
	named, _, err := d.rates(node, bandRates)
	if err != nil {
		return nil, err
	}
	rates, ok := price.NewRates(named)
	above := int64(named["above"])
	if !ok || above < 1000 {
		return nil, d.errorf(node, "prices: %s needs input, output and the size of prompt that they are for, such as {above: 200000, input: 6, output: 22.5}", longContext)
	}
	return []price.Band{{Above: above, Rates: rates}}, nil
}

// rates reads a mapping of numbers, whose keys must be among kinds. It returns the node under long_context unread.
func (d *document) rates(node *yaml.Node, kinds []string) (named map[string]float64, long *yaml.Node, err error) {
	named = map[string]float64{}
	err = d.each(node, func(kind, value *yaml.Node) (err error) {
		if !slices.Contains(kinds, kind.Value) {
			return d.misspelt(kind, kinds...)
		}
		if kind.Value == longContext {
			long = value
			return nil
		}
		if named[kind.Value], err = strconv.ParseFloat(strings.TrimPrefix(value.Value, "$"), 64); err != nil {
			return d.errorf(value, "prices: %s must be a number, such as 3.75", kind.Value)
		}
		// In some locales 1.500 means 1500, so it is refused. Real prices such as
		// $1.875 have the same form, so only those that end in 0 are checked.
		if err := budget.CheckNumber(value.Value); err != nil && strings.HasSuffix(value.Value, "0") {
			return d.errorf(value, "prices: %s: %w", kind.Value, err)
		}
		return nil
	})
	return named, long, err
}
