package environment

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"hmz.local/sdk/plugin/failure"
)

// signPatience leaves time to type a passphrase or touch a key.
const signPatience = 2 * time.Minute

// Signing is what git's settings say about signing commits.
type Signing struct {
	Always bool // commit.gpgSign
	HasKey bool // user.signingKey
	// programs are options that name the programs which sign, from the user's and the
	// system's settings alone. Where nothing guards them, an agent can write a repository's.
	programs []string
}

// Signing reads the settings. That starts no other program.
func (e *Environment) Signing(ctx context.Context) (Signing, error) {
	g := e.git()
	g.unfenced = true // the signature is made outside the fence, so it obeys the settings as they are there
	items, err := g.list(ctx, "config", "-z", "--show-scope", "--get-regexp", `^(gpg\..*|user\.signingkey|commit\.gpgsign)$`)
	if err != nil && statusOf(err) != 1 {
		return Signing{}, err
	}
	var signing Signing
	programs := map[string]string{"gpg.openpgp.program": "gpg", "gpg.x509.program": "gpgsm", "gpg.ssh.program": "ssh-keygen", "gpg.ssh.defaultkeycommand": "false"}
	for pair := range slices.Chunk(items, 2) {
		scope := pair[0]
		key, value, hasValue := strings.Cut(pair[len(pair)-1], "\n")
		if key == "gpg.program" {
			key = "gpg.openpgp.program"
		}
		_, isProgram := programs[key]
		switch {
		case scope == "command": // quietGit's own
		case key == "commit.gpgsign":
			signing.Always = !hasValue || !slices.Contains([]string{"", "0", "false", "no", "off"}, strings.ToLower(value))
		case key == "user.signingkey":
			signing.HasKey = value != ""
		case isProgram && (scope == "global" || scope == "system"):
			programs[key] = value
		}
	}
	for _, key := range slices.Sorted(maps.Keys(programs)) {
		signing.programs = append(signing.programs, "-c", key+"="+programs[key])
	}
	return signing, nil
}

// Wanted reports whether the user has set signing up.
func (s Signing) Wanted() bool { return s.Always || s.HasKey }

// TrySigning signs a commit that nothing uses, to find out early whether that works.
func (e *Environment) TrySigning(ctx context.Context) error {
	return e.inRepository(ctx, "land commits in", func(r *repository) error {
		_, err := r.sign(ctx, "hmz tries signing\n", "HEAD^{tree}")
		return err
	})
}

// signed returns a signed commit with the same tree, parent and message.
func (r *repository) signed(ctx context.Context, commit string) (string, error) {
	raw, err := r.line(ctx, "cat-file", "commit", commit)
	if err != nil {
		return "", err
	}
	_, message, _ := strings.Cut(raw, "\n\n")
	return r.sign(ctx, message+"\n", commit+"^{tree}", "-p", commit+"^")
}

// sign runs git commit-tree outside the fence, and outside the checkout, whose files agents write.
func (r *repository) sign(ctx context.Context, message string, args ...string) (string, error) {
	signing, err := r.env.Signing(ctx)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, signPatience, failure.New(failure.Timeout, "no signature came within %s", signPatience))
	defer cancel()
	offline := *r.env
	offline.Vars = append(slices.Clip(offline.Vars), "GIT_ALLOW_PROTOCOL=") // a partial clone must not fetch
	g := offline.outside()
	g.asUser, g.input = true, strings.NewReader(message)
	commit, err := g.line(ctx, slices.Concat(signing.programs, []string{"--git-dir=" + r.gitDir, "commit-tree", "-S"}, args)...)
	if err != nil {
		return "", fmt.Errorf("git could not sign: %w; unlock the key in its agent, or start a run without --allow sign", err)
	}
	return commit, nil
}
