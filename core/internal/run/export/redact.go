package export

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/record/epic"
)

const redacted = "[redacted]"

// rules says in words what a redactor does.
var rules = []string{
	"stored secrets, the values of accounts' variables but for model names and short words, and of hmz's own secret variables",
	"text shaped like a vendor's key, a JWT or a bearer token, and the body of a private key",
	"a URL's user and password",
	"the value of a JSON key, a variable or a query parameter that is named like a secret",
}

type redactor struct {
	values [][]byte      // longest first
	masker secret.Masker // finds the values, their parts and their other spellings
	shapes *shapeSet
	quoted *shapeSet // outside JSON
}

func newRedactor(summary epic.Summary) (*redactor, error) {
	known, err := account.Masker()
	journal.LearnSecrets(known, summary)
	secrets, variables, _ := account.Known() // Masker returns the same error
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		isModel := slices.ContainsFunc(summary.Began.Agents, func(a epic.FilledRole) bool { return a.Model == value })
		isWord := len(value) < 16 && !strings.ContainsAny(value, "-_/:.") // a short word may also be a key or a value of the JSON itself
		if secret.NamesKey(name) || !isModel && !isWord {
			secrets = append(secrets, value)
		}
	}
	return redactorOf(known.With(secrets...).Values()), err
}

func redactorOf(values []string) *redactor {
	r := &redactor{shapes: newShapeSet(newShapes()...), quoted: newShapeSet(newQuotedShape())}
	for _, value := range values {
		for _, spelling := range secret.Spellings(value) {
			r.values = append(r.values, []byte(spelling))
		}
	}
	r.masker = secret.Masker{}.With(values...)
	slices.SortStableFunc(r.values, func(a, b []byte) int { return cmp.Compare(len(b), len(a)) })
	return r
}

// cutOffValues redacts the start of a value before an ellipsis: a trace or an event may have cut it anywhere.
func (r *redactor) cutOffValues(line []byte) []byte {
	const ellipsis, least = "…", 6
	if !bytes.Contains(line, []byte(ellipsis)) {
		return line
	}
	parts := bytes.Split(line, []byte(ellipsis))
	for i, part := range parts[:len(parts)-1] {
		longest := 0
		for _, value := range r.values {
			for n := min(len(value), len(part)); n >= least && n > longest; n-- {
				if value[n-1] == part[len(part)-1] && bytes.HasSuffix(part, value[:n]) {
					longest = n
				}
			}
		}
		if longest > 0 {
			parts[i] = slices.Concat(part[:len(part)-longest], []byte(redacted))
		}
	}
	return bytes.Join(parts, []byte(ellipsis))
}

func (r *redactor) line(line []byte) []byte {
	if r.masker.Holds(line) {
		for _, value := range r.values {
			if bytes.Contains(line, value) {
				line = bytes.ReplaceAll(line, value, []byte(redacted))
			}
		}
	}
	return r.masker.Bytes(r.shapes.redact(r.cutOffValues(line)))
}

// copy redacts a stream. In a plain file, a private key and a quoted value need more than [redactor.line].
func (r *redactor) copy(w io.Writer, from io.Reader, isJSON bool) error {
	in, out, inKey := bufio.NewReaderSize(from, 64<<10), bufio.NewWriterSize(w, 64<<10), false
	for {
		line, err := in.ReadBytes('\n')
		switch {
		case isJSON:
		case bytes.Contains(line, []byte("PRIVATE KEY-----")):
			inKey = !bytes.Contains(line, []byte("-----END"))
		case inKey && (bytes.Contains(line, []byte("Proc-Type: ")) || bytes.Contains(line, []byte("DEK-Info: "))): // the body is still to come
		case inKey && len(line) > 1 && !bytes.ContainsAny(bytes.TrimSpace(line), " ("):
			line = append(line[:1], redacted+"\n"...) // a patch keeps its mark
		default:
			line = r.quoted.redact(line)
			inKey = false
		}
		if _, err := out.Write(r.line(line)); err != nil {
			return err
		}
		if errors.Is(err, io.EOF) {
			return out.Flush()
		} else if err != nil {
			return err
		}
	}
}
