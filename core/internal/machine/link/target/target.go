// Package target reads the spellings of a machine that `hmz internal anchor` takes, and links to one.
package target

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/machine/backend"
	"hmz.local/core/internal/machine/link"
)

// Spellings lists the targets.
const Spellings = "local[:DIR], ssh://HOST, docker://CONTAINER[@ENDPOINT], apple-container://CONTAINER, slurm://JOBID, tcp://HOST:PORT or peer://TICKET@HOST:PORT"

// Options supply what a target's spelling leaves out.
type Options struct {
	User          *settings.Settings
	Token, Broker string
	Log           *slog.Logger
}

// A Target is a machine to link to.
type Target struct {
	Scheme string
	Name   string // its spelling, less any secret
	Dir    string // of local:DIR
	Dial   func(ctx context.Context) (*link.Link, error)
}

// Parse reads a target's spelling, without connecting to it. Its errors quote no part of text that could be a secret.
func Parse(text string, o Options) (t Target, err error) {
	if dir, isLocal := strings.CutPrefix(text, "local:"); isLocal || text == "local" {
		t = Target{Scheme: "local", Name: "local", Dial: func(ctx context.Context) (*link.Link, error) { return link.Child(ctx, "local") }}
		if isLocal {
			t.Dir, err = filepath.Abs(dir)
		}
		return t, err
	}
	scheme, rest, _ := strings.Cut(text, "://")
	t = Target{Scheme: scheme, Name: text}
	switch scheme {
	case "tcp":
		host, port, _ := net.SplitHostPort(rest)
		if host == "" || strings.Contains(host, "@") || !isPort(port) {
			return t, errors.New("write tcp://HOST:PORT, and put the token in HUMANIZE_TOKEN")
		}
		t.Dial = func(ctx context.Context) (*link.Link, error) {
			key, err := keyOf(o.Token)
			if err != nil {
				return nil, err
			}
			return link.Call(ctx, link.TCP(rest), key, t.Name)
		}
		return t, nil
	case "peer":
		meeting, key, err := o.meeting(rest)
		t.Name = "peer://" + meeting.Broker + "/" + meeting.Name
		t.Dial = func(ctx context.Context) (*link.Link, error) { return link.Call(ctx, meeting.Call, key, t.Name) }
		return t, err
	case settings.SSH, settings.Docker, settings.Slurm, settings.AppleContainer:
		lease, err := o.leaser(scheme, rest)
		t.Dial = func(ctx context.Context) (*link.Link, error) {
			leased, err := lease(ctx)
			if err != nil {
				return nil, err
			}
			return link.Dial(ctx, leased, rand.Text()) // the lease is of a machine that runs already, so it needs no release
		}
		return t, err
	}
	return t, errors.New("write " + Spellings)
}

func isPort(text string) bool {
	_, err := strconv.ParseUint(text, 10, 16)
	return err == nil
}

// leaser returns a function that leases the running machine which scheme://rest names.
func (o Options) leaser(scheme, rest string) (lease func(context.Context) (backend.Lease, error), err error) {
	rt := settings.Runtime{Backend: scheme}
	if scheme == settings.Docker {
		rest, rt.Endpoint, _ = strings.Cut(rest, "@")
	}
	name, query, _ := strings.Cut(rest, "?")
	keys, err := url.ParseQuery(query)
	if err != nil {
		return nil, errors.New("after ? write KEY=VALUE&KEY=VALUE, with %-escapes")
	}
	switch _, noJob := strconv.ParseUint(strings.NewReplacer("_", "", "+", "").Replace(name), 10, 64); {
	case scheme == settings.SSH:
		rt, err = sshRuntime(name, keys)
		keys = nil
	case scheme == settings.Slurm && noJob != nil:
		err = errors.New("write slurm://JOBID, with the number of a running job")
	case scheme != settings.Slurm && !paths.IsName(name):
		err = fmt.Errorf("write %s://CONTAINER, with the name of a running container", scheme)
	case scheme == settings.Docker:
		rt.Container, rt.ExecUser = name, keys.Get("user")
		keys.Del("user")
	}
	for key := range keys {
		why := "no such key is known; only ssh takes any, and docker takes user"
		if key == "python" {
			why = "hmz needs no Python there; remove it"
		}
		err = cmp.Or(err, fmt.Errorf("?%.40s: %s", key, why))
	}
	return func(ctx context.Context) (backend.Lease, error) {
		if scheme == settings.Slurm || scheme == settings.AppleContainer {
			return backend.Join(scheme, name)
		}
		return backend.Acquire(ctx, o.User, rt, backend.Want{})
	}, err
}

func sshRuntime(destination string, keys url.Values) (settings.Runtime, error) {
	rt, err := settings.Destination(destination)
	rt.Config, rt.Options = keys.Get("F"), map[string]string{}
	for key, values := range keys {
		if len(values) > 1 {
			err = cmp.Or(err, fmt.Errorf("?%.40s is given twice; put both in a file, and name that with ?F=", key))
		} else if key != "F" {
			rt.Options[key] = values[0]
		}
	}
	return rt, err
}

// ownToken returns this user's token for this machine, which is used when none was given. Other users
// cannot read its file, and no fence shows it.
func ownToken() (string, error) {
	dir, err := paths.Machine()
	if err != nil {
		return "", err
	}
	name := filepath.Join(dir, "anchor.token")
	if token, err := os.ReadFile(name); err == nil {
		return string(token), nil
	}
	draft := name + "." + rand.Text()
	defer os.Remove(draft)
	if err := os.WriteFile(draft, []byte(rand.Text()), 0o600); err != nil {
		return "", err
	}
	_ = os.Link(draft, name) // if two processes race, the first one's token is kept
	token, err := os.ReadFile(name)
	return string(token), err
}
