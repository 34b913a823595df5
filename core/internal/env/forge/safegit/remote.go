package safegit

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"hmz.local/sdk/plugin/failure"
)

// A Remote is the one place that a [Repo] fetches from and pushes to.
type Remote struct {
	URL string
	// User and Token sign in over HTTP. Over ssh the user's own keys do.
	User, Token string
}

// Fetch brings a branch of the remote into the repository's objects, and returns its commit, or "" if the remote
// has no such branch. It moves no branch. A ref under refs/hmz/fetched keeps the commit from git's clean-up.
func (r *Repo) Fetch(ctx context.Context, branch string) (string, error) {
	if err := CheckBranch(branch); err != nil {
		return "", err
	}
	if err := r.learnRefs(ctx); err != nil {
		return "", err
	}
	digest := sha256.Sum256([]byte(r.remote.URL + "\n" + branch))
	ref := fmt.Sprintf("%s/%x", fetchedRefs, digest[:8])
	_, err := r.git(ctx, "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", remoteName, "+refs/heads/"+branch+":"+ref)
	if statusOf(err) != 0 && strings.Contains(err.Error(), "couldn't find remote ref") {
		return "", nil
	}
	if err != nil {
		return "", r.explain("fetch "+branch+" from", err)
	}
	commit, err := r.git(ctx, "rev-parse", "--verify", ref+"^{commit}")
	if err != nil {
		return "", err
	}
	_ = r.writeRef(ref, commit) // without it the commit still lasts for two weeks
	return commit, nil
}

const fetchedRefs = "refs/hmz/fetched"

// learnRefs gives the scratch a ref for each commit that a branch is at, so that a fetch brings only what is new.
func (r *Repo) learnRefs(ctx context.Context) error {
	if r.hasRefs {
		return nil
	}
	r.hasRefs = true
	// After a failure the fetch only brings more than it needs.
	listed, _ := r.ask(ctx, "for-each-ref", "--format=%(objectname)", "refs/heads", "refs/remotes", fetchedRefs)
	tips := slices.Compact(slices.Sorted(strings.FieldsSeq(listed)))
	kinds, _ := r.output(ctx, r.inScratch("cat-file", "--batch-check=%(objecttype) %(objectname)").with(tips...))
	var refs strings.Builder
	for line := range strings.SplitSeq(kinds, "\n") {
		if commit, found := strings.CutPrefix(line, "commit "); found {
			fmt.Fprintf(&refs, "%s refs/known/%[1]s\n", commit)
		}
	}
	return r.put("packed-refs", refs.String())
}

// Push moves a branch of the remote forward to a commit. With isNew it fails if the branch is there by now.
func (r *Repo) Push(ctx context.Context, commit, branch string, isNew bool) error {
	ref := "refs/heads/" + branch
	args := []string{"push", "--porcelain", "--no-verify"}
	if isNew {
		args = append(args, "--force-with-lease="+ref+":") // an empty lease forces nothing: the ref must not exist
	}
	report, err := r.git(ctx, append(args, remoteName, commit+":"+ref)...)
	if statusOf(err) == 0 {
		return err
	}
	_, verdict, _ := strings.Cut(report, ref+"\t")
	verdict, _, _ = strings.Cut(verdict, "\n")
	said := r.oneLine(err.Error() + " " + verdict)
	switch {
	case strings.HasPrefix(verdict, "[rejected]"), mentions(said, "cannot lock ref", "incorrect old value"):
		return Diverged(branch)
	case mentions(verdict, "shallow update"):
		return failure.New(failure.Failed, "the server lacks history that this shallow clone lacks too; run `git fetch --unshallow`, and try again")
	case strings.HasPrefix(verdict, "[remote rejected]"):
		return failure.New(failure.Denied, "the server refused the push to %s, as it does for a protected branch (%s); "+
			"change its rules, or publish under another branch name", branch, said)
	}
	return r.explain("push "+branch+" to", err)
}

// Diverged returns the error for a branch that has commits on the remote which the local one lacks.
func Diverged(branch string) error {
	return failure.New(failure.Conflict, "somebody has pushed to %s on the server meanwhile, or its local commits were rewritten, "+
		"and hmz overwrites no commit; merge the server's branch into the local one, and try again", branch)
}

// explain gives a failure to reach the remote its kind and its next step.
func (r *Repo) explain(action string, err error) error {
	if statusOf(err) == 0 {
		return err
	}
	said := err.Error()
	kind, advice := failure.Failed, "check that git itself can do that"
	switch {
	case mentions(said, "could not read Username", "Authentication failed", "error: 401", "credentials for", "Authorization error"):
		kind, advice = failure.Refused, "give hmz a token that is still valid"
		said = "the server did not accept the token"
	case mentions(said, "Permission denied (", "Host key verification failed"):
		kind, advice = failure.Refused, "check that ssh reaches the server without a prompt"
	case mentions(said, "error: 403", "permission denied", "not allowed", "denied to", "read only", "read-only"):
		kind, advice = failure.Denied, "give the token or the key the right to write to the repository"
	case mentions(said, "error: 429"):
		kind, advice = failure.Throttled, "try again later"
	case mentions(said, "error: 30"):
		kind, advice = failure.NotFound, "the token follows no redirect, so give the remote its new address with `git remote set-url`"
	case mentions(said, "not found", "does not appear to be a git repository"):
		kind, advice = failure.NotFound, "check the remote's address, and that you may see the repository"
	case mentions(said, "certificate"):
		advice = "name the server's authority in http.sslCAInfo of your own git settings"
	case mentions(said, "unable to access", "RPC failed", "hung up", "early EOF", "connect", "timed out", "resolve host", "Could not read from remote", "Server error"):
		kind, advice = failure.Dropped, "try again when the server is back"
	}
	return failure.New(kind, "cannot %s %s: %s; %s", action, r.remote.URL, said, advice)
}

func mentions(text string, phrases ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, strings.ToLower(phrase)) })
}
