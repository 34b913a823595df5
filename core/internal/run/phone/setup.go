package phone

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/machine/fence/proxy"
)

// PublicURL is the server that a first setup uses if the user names none.
const PublicURL = "https://ntfy.sh"

// The names of the secrets that a setup stores.
const (
	topicSecret = "phone-topic"
	tokenSecret = "phone-token"
)

// ErrNoPhone says that the settings have no phone.
var ErrNoPhone = errors.New("no phone is set up; run `hmz phone setup`")

// Load returns the server that the user's settings name.
func Load() (*Server, error) {
	user, err := settings.Load()
	if err != nil {
		return nil, err
	}
	if user.Phone == nil {
		return nil, ErrNoPhone
	}
	return Open(user.Phone, settings.Environ(os.Environ()))
}

// Draft returns a server with a new random topic, and stores nothing. An empty address means the
// server of the settings, if they have one. An empty token means the one that they give for that server.
func Draft(address, token string) (*Server, error) {
	user, err := settings.Load()
	if err != nil {
		return nil, err
	}
	old := cmp.Or(user.Phone, &settings.Phone{})
	address = strings.TrimRight(cmp.Or(address, old.URL, PublicURL), "/")
	if err := settings.CheckPhoneURL(address); err != nil {
		return nil, err
	}
	if token == "" && address == old.URL && old.Token != nil {
		if token, err = old.Token.ResolveKey("token", settings.Environ(os.Environ())); err != nil {
			return nil, err
		}
	}
	return newServer(address, "hmz-"+randomName(), token, proxy.OwnNetwork()), nil
}

// Save makes a draft the user's phone. withToken stores its token too.
func (s *Server) Save(withToken bool) error {
	tokenName := ""
	if withToken {
		tokenName = tokenSecret
	}
	// The settings go first, or a failure could leave the new token beside the old server's address.
	if err := settings.SetPhone(s.URL, topicSecret, tokenName); err != nil {
		return err
	}
	if withToken {
		if err := secret.Set(tokenSecret, s.Token); err != nil {
			return err
		}
	}
	return secret.Set(topicSecret, s.Topic)
}

// Forget removes the phone from the settings, and the secrets that a setup has stored.
func Forget() error {
	if err := settings.RemovePhone(); err != nil {
		return err
	}
	stored, err := secret.List()
	for _, entry := range stored {
		if entry.Name == topicSecret || entry.Name == tokenSecret {
			err = errors.Join(err, secret.Remove(entry.Name))
		}
	}
	return err
}

// Test sends a test message, and checks that replies can be read. warning, unless "", says why buttons will not work.
func (s *Server) Test(ctx context.Context) (warning string, err error) {
	defer s.transport.CloseIdleConnections()
	err = s.publish(ctx, message{Title: "hmz can reach this phone", Text: "A run's questions, limits and end will arrive here."})
	if err == nil {
		err = s.canRead(ctx, s.Topic)
	}
	if err != nil {
		return "", fmt.Errorf("%w; check the address, or give a token with `hmz phone setup --token`", s.failed(err))
	}
	// A button posts with no token.
	tapped := &Server{URL: s.URL, Topic: replyPrefix + randomName(), transport: s.transport}
	if err := errors.Join(tapped.publish(ctx, message{Text: "test"}), s.canRead(ctx, tapped.Topic)); err != nil {
		return fmt.Sprintf("Buttons will not work, but typed replies will. On the server, run `ntfy access everyone '%s*' write-only` "+
			"and `ntfy access USER '%[1]s*' read-only`.", replyPrefix), nil
	}
	return "", nil
}

func (s *Server) canRead(ctx context.Context, topic string) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	answer, err := s.request(ctx, http.MethodGet, "/"+topic+"/json?poll=1&since=none", nil)
	if err != nil {
		return err
	}
	return answer.Close()
}
