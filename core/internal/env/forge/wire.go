package forge

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"hmz.local/core/internal/machine/fence/proxy"
	"hmz.local/sdk/plugin/failure"
)

// hmz starts ProgramName with AskArgument for each call of a [Client], and writes one request to its
// standard input. That stays open, and the program gives up as soon as it closes.
const (
	ProgramName = "hmz-forge"
	AskArgument = "ask"
)

// wireVersion changes only if an older program would misread a request.
const wireVersion = 1

// A Server says how to reach one repository.
type Server struct {
	Kind       string        `json:"kind"`
	URL        string        `json:"url"`        // its web address, with no slash at the end
	Repository string        `json:"repository"` // as owner/name
	Token      string        `json:"token"`
	TokenFrom  string        `json:"token_from"` // for messages
	Network    proxy.Network `json:"network"`
}

// A request is one call of a [Client], with those arguments that its method has.
type request struct {
	Version  int      `json:"version"`
	Server   Server   `json:"server"`
	Method   string   `json:"method"`
	Number   int      `json:"number"`
	Text     string   `json:"text"` // a label, a comment or a branch
	Proposal Proposal `json:"proposal"`
	Check    Check    `json:"check"`
}

type response[T any] struct {
	Result T              `json:"result"`
	Error  *failure.Error `json:"error,omitempty"`
}

// Answer is the work of hmz-forge. It reads one request, and writes the response of the client that connect gives.
func Answer(ctx context.Context, in io.Reader, out io.Writer, connect func(Server) (Client, error)) error {
	var r request
	if json.NewDecoder(in).Decode(&r) != nil { // the decoder's error could quote the token
		return errors.New("the request is not JSON")
	}
	// If hmz is killed, nothing may be posted later, when a resumed run has already looked for it.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, in)
		cancel()
	}()
	result, err := r.perform(ctx, connect)
	if err != nil {
		return json.NewEncoder(out).Encode(response[any]{Error: r.Server.explain(err)})
	}
	return json.NewEncoder(out).Encode(response[any]{Result: result})
}

// explain drops the words that a server's own client has wrapped around a failure. Any other error
// means that the client could not make sense of an answer.
func (s Server) explain(err error) *failure.Error {
	if known, ok := errors.AsType[*failure.Error](err); ok {
		return known
	}
	said := strings.ReplaceAll(err.Error(), s.Token, "****")
	return failure.New(failure.Failed, "asking %s failed: %.300q; check that this is the web address of a server of the kind %s", s.URL, said, s.Kind)
}

func (r request) perform(ctx context.Context, connect func(Server) (Client, error)) (any, error) {
	mismatch := failure.New(failure.Unsupported, "hmz and %s are from different releases; install both again", ProgramName)
	if r.Version != wireVersion {
		return nil, mismatch
	}
	client, err := connect(r.Server)
	if err != nil {
		return nil, err
	}
	switch r.Method {
	case "about":
		return client.About(ctx)
	case "issues":
		return client.Issues(ctx, r.Text)
	case "issue":
		return client.Issue(ctx, r.Number)
	case "comments":
		return client.Comments(ctx, r.Number)
	case "add_comment":
		return client.AddComment(ctx, r.Number, r.Text)
	case "find_pull":
		return client.FindPull(ctx, r.Text)
	case "open_pull":
		return client.OpenPull(ctx, r.Proposal)
	case "edit_pull":
		return client.EditPull(ctx, r.Number, r.Proposal.Title, r.Proposal.Body)
	case "pull":
		return client.Pull(ctx, r.Number)
	case "log":
		return client.Log(ctx, r.Check)
	}
	return nil, mismatch
}
