package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/flow/runner"
	contract "hmz.local/sdk/plugin/runner"
)

// runners checks each runner that is installed or pinned. A broken one that is not pinned is only a note, as most flows need none.
func runners(ctx context.Context, lock settings.Lock, workspace string) (findings []Finding) {
	for _, l := range (runner.Finder{Lock: lock, Afresh: true}).List(ctx) {
		fault, advice := l.Usable(), "; update or remove it"
		if fault == nil {
			fault, advice = lacking(ctx, &l.Runner, workspace), ""
		}
		f := found("runners", l.Name, l.Path+" "+l.Version+", for "+l.Language, fault)
		if _, pinned := lock.Runners[l.Name]; f.State == Fault && !pinned {
			f.State = Note
			f.Detail += advice
		}
		findings = append(findings, f)
	}
	return findings
}

// lacking has a runner describe an empty file, and returns what it says is missing on this machine, such as an interpreter.
func lacking(ctx context.Context, r *runner.Runner, workspace string) error {
	const patience, longestAnswer = 30 * time.Second, 1 << 20
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	dir, err := os.MkdirTemp("", "hmz-doctor-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "empty"+r.Extension)
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		return err
	}
	process, err := runner.Sealed(ctx, r, workspace, file, "describe", file)
	if err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, func() { _ = process.Close() }) // this ends the read below
	var answer contract.Description
	err = json.NewDecoder(io.LimitReader(process, longestAnswer)).Decode(&answer)
	var ending error
	if stop() {
		ending = process.Close()
	}
	switch {
	case err != nil:
		return errors.Join(errors.New("it gave no description of an empty file"), ending)
	case answer.Error != nil && answer.Error.Kind == "missing":
		return errors.New(answer.Error.Message)
	}
	return nil
}
