package settings

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/secret"
)

var forgeKinds = []string{"github", "gitea", "forgejo", "gitlab"}

// A Forge is a server that hosts repositories, with their issues and pull requests.
type Forge struct {
	Kind  string `yaml:"kind"`  // github, gitea, forgejo or gitlab
	URL   string `yaml:"url"`   // its web address with no slash at the end, or ""
	Token *Value `yaml:"token"` // nil if the settings give none
}

// tokenName stands for a variable's name where a value is always a key.
const tokenName = "TOKEN"

// ResolveToken looks up the token that the settings give. It is an error if that comes to nothing.
func (f Forge) ResolveToken(shell map[string]string) (string, error) {
	return f.Token.ResolveKey("token", shell)
}

// ResolveKey looks up a value that is always a key, which errors call what. It is an error if that comes to nothing.
func (v Value) ResolveKey(what string, shell map[string]string) (string, error) {
	values, _, err := Variables{tokenName: v}.ResolveIn(shell)
	if err == nil && values[tokenName] == "" {
		err = fmt.Errorf("%s: the %s is empty; set the variable or the secret that it names", v.where, what)
	}
	return values[tokenName], err
}

// forges reads the user's servers, by HOST or HOST:PORT in lower case.
func (d *document) forges(node *yaml.Node) (map[string]Forge, error) {
	return decodeMap(d, node, func(host, body *yaml.Node) (forge Forge, err error) {
		address, err := url.Parse("https://" + host.Value)
		if err != nil || address.Hostname() == "" || address.Host != strings.ToLower(host.Value) {
			// The error does not repeat the key, which may be a URL with a password.
			return forge, d.errorf(host, "forges: write the key as HOST or HOST:PORT in lower case, such as git.example.com")
		}
		path := "forges." + host.Value
		if err := d.decode(path, body, &forge); err != nil {
			return forge, err
		}
		if !slices.Contains(forgeKinds, forge.Kind) {
			return forge, d.errorf(host, "%s: give a kind, which is one of %s", path, strings.Join(forgeKinds, ", "))
		}
		forge.URL = strings.TrimRight(forge.URL, "/")
		if err := checkForgeURL(forge.URL); err != nil {
			return forge, d.errorf(host, "%s: %w", path, err)
		}
		return forge, nil
	})
}

func checkForgeURL(text string) error {
	if text == "" {
		return nil
	}
	address, err := url.Parse(text)
	switch {
	case err != nil || address.Hostname() == "" || address.Scheme != "https" && address.Scheme != "http":
		return errors.New("the url must begin with https://")
	case address.User != nil || strings.ContainsAny(text, "?#") || secret.LooksLikeKey(text):
		return errors.New("the url is the server's web address alone, with no user, key, ? or #")
	case !GuardsToken(address):
		return errors.New("a token is sent over plain http only to the loopback; give an https:// url")
	}
	return nil
}

// GuardsToken reports whether nobody on the way to an address could read a token: it is https, or on the loopback.
func GuardsToken(address *url.URL) bool {
	ip, _ := netip.ParseAddr(address.Hostname()) // a name gives the zero address
	isLoopback := ip.IsLoopback() || address.Hostname() == "localhost"
	return address.Scheme == "https" || address.Scheme == "http" && isLoopback
}

// token reads a value that is always a key, and so must come from outside the file.
func (d *document) token(path string, node *yaml.Node) (*Value, error) {
	value, err := d.typedValue(tokenName, node)
	value.where = d.errorf(node, "%s", path).Error()
	if value.passthrough || err == nil && !value.Refers() {
		err = errors.New("write {secret: NAME} or ${VAR}")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", value.where, err)
	}
	return &value, nil
}

// tokenVariables returns the sorted names of the variables that the forges' tokens refer to.
func tokenVariables(forges map[string]Forge) (names []string) {
	for _, forge := range forges {
		names = append(names, forge.Token.variables()...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// variables returns the names of the variables that v refers to. v may be nil.
func (v *Value) variables() (names []string) {
	if v == nil {
		return nil
	}
	for _, p := range v.pieces {
		if p.variable != "" {
			names = append(names, p.variable)
		}
	}
	return names
}
