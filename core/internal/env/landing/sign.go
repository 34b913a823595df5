package landing

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/sdk/plugin/failure"
)

// signPatience leaves time to type a passphrase or touch a key.
const signPatience = 2 * time.Minute

// Signing is what git's settings say about signing commits.
type Signing struct {
	Always bool // commit.gpgSign
	HasKey bool // user.signingKey
	// programs are git options that name the signing programs. They come only from the user's and the
	// system's settings, since an agent may have written the repository's.
	programs []string
}

// ReadSigning reads git's settings on signing. It starts no program but git.
func ReadSigning(ctx context.Context, e *environment.Environment) (Signing, error) {
	g := git.In(e)
	g.Unfenced = true // the signature is made outside the fence, so it obeys the settings as they are there
	items, err := g.List(ctx, "config", "-z", "--show-scope", "--get-regexp", `^(gpg\..*|user\.signingkey|commit\.gpgsign)$`)
	if err != nil && environment.ExitStatus(err) != 1 {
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
		case scope == "command": // these are git.Quiet's own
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
func TrySigning(ctx context.Context, e *environment.Environment) error {
	return git.With(ctx, e, "land commits in", func(r *git.Repo) error {
		_, err := sign(ctx, r, "hmz tries signing\n", "HEAD^{tree}")
		return err
	})
}

// CommitAsUser makes a commit under the user's name, and moves no ref. With maySign it signs it, if the user has set that up.
func CommitAsUser(ctx context.Context, r *git.Repo, maySign bool, tree, message string, parents ...string) (string, error) {
	var signing Signing
	if maySign {
		var err error
		if signing, err = ReadSigning(ctx, r.Env); err != nil {
			return "", err
		}
	}
	if !signing.Wanted() {
		asUser := *r
		asUser.AsUser = true
		return asUser.CommitTree(ctx, tree, message, parents...)
	}
	args := []string{tree}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	return sign(ctx, r, message+"\n", args...)
}

// signed returns a signed commit with the same tree, parent and message.
func signed(ctx context.Context, r *git.Repo, commit string) (string, error) {
	raw, err := r.Line(ctx, "cat-file", "commit", commit)
	if err != nil {
		return "", err
	}
	_, message, _ := strings.Cut(raw, "\n\n")
	return sign(ctx, r, message+"\n", commit+"^{tree}", "-p", commit+"^")
}

// sign runs git commit-tree outside the fence, and outside the checkout, whose files agents write.
func sign(ctx context.Context, r *git.Repo, message string, args ...string) (string, error) {
	signing, err := ReadSigning(ctx, r.Env)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, signPatience, failure.New(failure.Timeout, "no signature came within %s", signPatience))
	defer cancel()
	g := git.Outside(r.Env.WithVars("GIT_ALLOW_PROTOCOL=")) // a partial clone must not fetch
	g.AsUser = true
	g.Input = strings.NewReader(message)
	commit, err := g.Line(ctx, slices.Concat(signing.programs, []string{"--git-dir=" + r.GitDir, "commit-tree", "-S"}, args)...)
	if err != nil {
		return "", fmt.Errorf("git could not sign: %w; unlock the key in its agent, or start a run without --allow sign", err)
	}
	return commit, nil
}
