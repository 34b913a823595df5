package web

import (
	"context"
	"io"
	"mime"
	"net/http"

	"hmz.local/core/internal/record/epic"
)

func download(suffix, kind string, write func(context.Context, epic.Summary, io.Writer) error) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		summary, err := findRun(r.PathValue("name"))
		if err != nil {
			return err
		}
		file := &attachment{to: w, name: summary.Name + suffix, kind: kind}
		if err = write(r.Context(), summary, file); err != nil && file.begun {
			panic(http.ErrAbortHandler) // so that half a file does not pass for a whole one
		}
		return err
	}
}

// An attachment sends its headers with its first bytes, so that an early error is not saved as the file.
type attachment struct {
	to         http.ResponseWriter
	name, kind string
	begun      bool
}

func (a *attachment) Write(data []byte) (int, error) {
	if !a.begun {
		a.begun = true
		a.to.Header().Set("Content-Type", a.kind)
		a.to.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": a.name}))
	}
	return a.to.Write(data)
}
