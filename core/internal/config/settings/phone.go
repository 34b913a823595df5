package settings

import (
	"errors"
	"net/url"
	"strings"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/secret"
)

// A Phone is the ntfy topic through which runs reach the user.
type Phone struct {
	URL   string `yaml:"url"`   // the server's address, with no slash at the end
	Topic *Value `yaml:"topic"` // never nil
	Token *Value `yaml:"token"` // nil if the server needs none
	Text  *bool  `yaml:"text"`  // false sends no word of a question
}

// Resolve looks up the topic and the token. It is an error if one that is given comes to nothing.
func (p *Phone) Resolve(shell map[string]string) (topic, token string, err error) {
	if topic, err = p.Topic.ResolveKey("topic", shell); err != nil || p.Token == nil {
		return topic, "", err
	}
	token, err = p.Token.ResolveKey("token", shell)
	return topic, token, err
}

// variables returns the names of the variables that the topic and the token refer to. p may be nil.
func (p *Phone) variables() []string {
	if p == nil {
		return nil
	}
	return append(p.Topic.variables(), p.Token.variables()...)
}

// phone reads the key phone. It returns nil if that is absent.
func (d *document) phone(node *yaml.Node) (phone *Phone, err error) {
	if node.IsZero() || isNull(node) {
		return phone, nil
	}
	phone = new(Phone)
	if err := d.decode("phone", node, phone); err != nil {
		return nil, err
	}
	if phone.URL == "" || phone.Topic == nil {
		return nil, d.errorf(node, "phone: give a url and a topic, or remove the key and run `hmz phone setup`")
	}
	phone.URL = strings.TrimRight(phone.URL, "/")
	if err := CheckPhoneURL(phone.URL); err != nil {
		return nil, d.errorf(node, "phone: %w", err)
	}
	return phone, nil
}

// CheckPhoneURL refuses what is not the bare address of a server that a secret may be sent to. The error does not repeat it.
func CheckPhoneURL(text string) error {
	address, err := url.Parse(text)
	switch {
	case err != nil || address.Hostname() == "" || address.Scheme != "https" && address.Scheme != "http":
		return errors.New("the url must begin with https://")
	case address.User != nil || address.Path != "" || strings.ContainsAny(text, "?#") || secret.LooksLikeKey(text):
		return errors.New("the url is the server's address alone, with no topic, path, user, ? or #")
	case !GuardsToken(address):
		return errors.New("the topic is a secret, and is sent over plain http only to the loopback; give an https:// url")
	}
	return nil
}

// SetPhone writes the key phone, with the names of the stored secrets that hold the topic and the token.
// With no tokenSecret, a token that the settings give for the same server stays.
func SetPhone(address, topicSecret, tokenSecret string) error {
	stored := func(name string) *yaml.Node {
		return &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle, Content: []*yaml.Node{scalar("secret"), scalar(name)}}
	}
	return update(func(root *yaml.Node) error {
		phone, err := descend(root, "phone")
		if err != nil {
			return err
		}
		if at := indexOf(phone, "url"); at < 0 || strings.TrimRight(resolve(phone.Content[at+1]).Value, "/") != address {
			drop(phone, "token")
		}
		put(phone, "url", scalar(address))
		put(phone, "topic", stored(topicSecret))
		if tokenSecret != "" {
			put(phone, "token", stored(tokenSecret))
		}
		return nil
	})
}

// RemovePhone removes the key phone.
func RemovePhone() error {
	return update(func(root *yaml.Node) error {
		drop(root, "phone")
		return nil
	})
}
