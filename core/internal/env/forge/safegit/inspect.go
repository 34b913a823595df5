package safegit

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"hmz.local/core/internal/config/secret"
	"hmz.local/sdk/plugin/failure"
)

// Outgoing describes a push.
type Outgoing struct {
	Commit string
	// Base and Tip are commits that the remote has. Tip is "" for a new branch.
	Base, Tip string
	Secrets   []string
}

// Inspect reads all that a push would send: each new commit's message, names and files, also those that a later
// commit deletes, and the content of its LFS files. It refuses any that holds a secret. A secret that the base's
// files have already does not count, unless it is the token. It returns the LFS objects for [Repo.PushLFS].
func (r *Repo) Inspect(ctx context.Context, push Outgoing) (largeFiles []string, err error) {
	args := []string{"rev-list", "--objects", push.Commit, "^" + push.Base}
	if push.Tip != "" {
		args = append(args, "^"+push.Tip)
	}
	objects, err := r.git(ctx, append(args, "--")...)
	if err != nil || objects == "" {
		return nil, err
	}
	largeFiles, err = r.inspectObjects(ctx, objects, push.Secrets)
	if _, found := errors.AsType[*secretError](err); found {
		largeFiles, err = r.inspectObjects(ctx, objects, r.withoutPublished(ctx, push))
	}
	if found, ok := errors.AsType[*secretError](err); ok {
		return nil, failure.New(failure.Denied, "nothing was pushed, because %s holds a secret that hmz knows of; "+
			"take it out of every commit and try again, or push the branch yourself if it is no secret", found.where)
	}
	if err == nil && len(largeFiles) > 0 {
		err = r.checkLFSServer(ctx, push.Commit)
	}
	return largeFiles, err
}

// withoutPublished returns the secrets less those that the base has already, such as the made-up keys of tests.
func (r *Repo) withoutPublished(ctx context.Context, push Outgoing) []string {
	lines := slices.DeleteFunc(slices.Clone(push.Secrets), func(value string) bool { return strings.Contains(value, "\n") })
	found, _ := r.output(ctx, r.inScratch("grep", "-h", "-o", "-I", "-F", "-f", "-", push.Base, "--").with(lines...)) // it fails if none is there
	published := strings.Split(found, "\n")
	return slices.DeleteFunc(slices.Clone(push.Secrets), func(value string) bool {
		return value != r.remote.Token && slices.Contains(published, value)
	})
}

type secretError struct{ where string }

func (e *secretError) Error() string { return e.where + " holds a secret" }

// inspectObjects reads the objects that git rev-list has listed.
func (r *Repo) inspectObjects(ctx context.Context, objects string, secrets []string) (largeFiles []string, err error) {
	ctx, cancel := context.WithCancel(ctx)
	reader, writer := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		command := r.inScratch("cat-file", "--batch=%(objectname) %(objecttype) %(objectsize) %(rest)").with(objects)
		writer.CloseWithError(r.stream(ctx, command, writer))
	}()
	defer func() {
		cancel()
		reader.Close()
		<-done
	}()

	search := newSearch(secrets)
	for in := bufio.NewReaderSize(reader, 64<<10); ; {
		o, err := readHeader(in)
		if errors.Is(err, io.EOF) {
			return largeFiles, nil
		}
		if err != nil {
			return nil, err
		}
		if start, _ := in.Peek(min(int(o.size), largestPointer)); o.kind == "blob" && o.size < largestPointer {
			oid, err := r.takeLargeFile(ctx, string(start), o.String(), search)
			if err != nil {
				return nil, err
			}
			if oid != "" {
				largeFiles = append(largeFiles, oid)
			}
		}
		if err := search.in(io.LimitReader(in, o.size+1), o.String()); err != nil { // a newline follows each object
			return nil, err
		}
	}
}

// An object is the head of one item of git cat-file --batch.
type object struct {
	id, kind, path string
	size           int64
}

func readHeader(in *bufio.Reader) (o object, err error) {
	line, err := in.ReadString('\n')
	if err != nil {
		return o, err
	}
	if _, err := fmt.Sscan(line, &o.id, &o.kind, &o.size); err != nil {
		return o, fmt.Errorf("the repository is damaged: git says %.100q; run `git fsck`", line)
	}
	if fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 4); len(fields) == 4 {
		o.path = fields[3]
	}
	return o, nil
}

func (o object) String() string {
	switch o.kind {
	case "blob":
		return fmt.Sprintf("a version of the file %q", o.path)
	case "tree":
		return fmt.Sprintf("a name in the folder %q", o.path+"/")
	}
	return fmt.Sprintf("the message of commit %.12s", o.id)
}

// A search finds whole secrets in content of any size. The start of a key is often the same for all of a vendor's,
// so a fragment does not count.
type search struct {
	values  []string
	masker  secret.Masker
	buffer  []byte
	overlap int
}

func newSearch(values []string) *search {
	s := &search{values: values, masker: secret.Masker{}.With(values...)}
	for _, value := range values {
		s.overlap = max(s.overlap, 6*len(value)) // an escape can take six bytes for one
	}
	s.buffer = make([]byte, s.overlap+1<<20)
	return s
}

// in reads content to its end, or returns a [secretError].
func (s *search) in(content io.Reader, where string) error {
	for kept := 0; ; kept = copy(s.buffer, s.buffer[len(s.buffer)-s.overlap:]) {
		n, err := io.ReadFull(content, s.buffer[kept:])
		if s.holds(s.buffer[:kept+n]) {
			return &secretError{where}
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (s *search) holds(data []byte) bool {
	if !s.masker.Holds(data) {
		return false
	}
	text := string(data)
	return s.masker.Keys(text) != text || slices.ContainsFunc(s.values, func(value string) bool { return strings.Contains(text, value) })
}
