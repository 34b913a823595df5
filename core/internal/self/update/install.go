package update

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"hmz.local/core/internal/config/version"
	"hmz.local/core/internal/fsutil/atomicfile"
	"hmz.local/core/internal/fsutil/filelock"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/host/client"
	"hmz.local/sdk/plugin/runner"
)

// stageFolder lies beside hmz, since a rename is atomic only within a file system.
const stageFolder = ".hmz-update"

// A Result says what an update did besides replacing hmz.
type Result struct {
	Adapters []string // the names of those that were replaced
	Runners  []string // likewise
	Notes    []string // for a person
}

// A change is a new file that waits to take an installed one's place.
type change struct{ staged, target string }

// A stage is one update, up to the moment that anything is replaced.
type stage struct {
	Installation
	folder string

	hmz                      change
	parts, adapters, manuals []change
	Result
}

// Install replaces hmz, and the programs beside it, with those of a release.
// After an error, the installed files are as they were.
func (i Installation) Install(ctx context.Context, release Release) (Result, error) {
	result, err := i.install(ctx, release, usualLimits)
	return result, i.adviseOn(err)
}

func (i Installation) adviseOn(err error) error {
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		err = fmt.Errorf("%w; run `hmz update` as a user who can write %s", err, i.dir())
	}
	return err
}

func (i Installation) install(ctx context.Context, release Release, most limits) (Result, error) {
	return i.withStage(ctx, release, most, func(s *stage) error { return s.replaceAll(ctx, release) })
}

// withStage locks hmz's folder, unpacks a release there, and has finish put files into place.
func (i Installation) withStage(ctx context.Context, release Release, most limits, finish func(*stage) error) (Result, error) {
	if err := i.Updatable(); err != nil {
		return Result{}, err
	}
	dir, err := os.Open(i.dir())
	if err != nil {
		return Result{}, err
	}
	defer dir.Close()
	if err := filelock.Try(dir, filelock.Exclusive); errors.Is(err, filelock.ErrHeld) {
		return Result{}, fmt.Errorf("another update is at work in %s; wait for it", i.dir())
	} else if err != nil {
		return Result{}, fmt.Errorf("cannot lock %s: %w", i.dir(), err)
	}
	s := &stage{Installation: i, folder: filepath.Join(i.dir(), stageFolder)}
	// An update that was killed leaves its folder behind.
	if err := errors.Join(os.RemoveAll(s.folder), os.Mkdir(s.folder, 0o700)); err != nil {
		return Result{}, err
	}
	defer os.RemoveAll(s.folder)
	if err := s.fill(ctx, release, most); err != nil {
		return Result{}, err
	}
	if err := finish(s); err != nil {
		return Result{}, err
	}
	_ = dir.Sync() // after a power cut, each file is whole either way
	return s.Result, nil
}

func (s *stage) replaceAll(ctx context.Context, release Release) error {
	if err := s.check(ctx, release); err != nil {
		return err
	}
	parts, err := s.checkParts(ctx, release)
	if err != nil {
		return err
	}
	// Replace hmz itself last. If this process is killed before then, the old hmz still offers the update.
	if err := swap(slices.Concat(s.adapters, parts, []change{s.hmz})); err != nil {
		return err
	}
	s.replaceManuals()
	s.noteOtherPlatforms()
	return nil
}

// fill stages hmz-forge, the runners, and those files of the archive that are installed already.
func (s *stage) fill(ctx context.Context, release Release, most limits) error {
	packed, err := os.Create(filepath.Join(s.folder, "archive"))
	if err != nil {
		return err
	}
	defer packed.Close()
	if err := download(ctx, release, packed, most.packed); err != nil {
		return err
	}
	if err := unpack(io.NewSectionReader(packed, 0, most.packed), most.unpacked, s.take); err != nil {
		return fmt.Errorf("cannot unpack the archive: %w", err)
	}
	if s.hmz.staged == "" {
		return errors.New("the archive holds no bin/hmz")
	}
	return nil
}

func (s *stage) take(name string, content io.Reader) error {
	folder, file := path.Split(name)
	next := change{filepath.Join(s.folder, file), filepath.Join(s.dir(), file)}
	var list *[]change
	switch {
	case name == "bin/hmz":
		next.target = s.Path
	case name == "bin/"+forgeProgram, folder == "bin/" && strings.HasPrefix(file, runner.Prefix):
		return s.takePart(next, content)
	case folder == "bin/" && strings.HasPrefix(file, plugin.BinaryPrefix):
		list = &s.adapters
	case strings.HasPrefix(folder, "share/") && filepath.Base(s.dir()) == "bin":
		list = &s.manuals
		next = change{filepath.Join(s.folder, strconv.Itoa(len(s.manuals))), filepath.Join(s.dir(), "..", name)}
	default:
		return nil
	}
	old, err := os.Lstat(next.target)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !old.Mode().IsRegular():
		s.note("%s is a link, and was left alone", next.target)
		return nil
	case list == nil:
		s.hmz = next
	default:
		*list = append(*list, next)
	}
	return save(next.staged, content, old.Mode().Perm())
}

func (s *stage) note(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}

// swap renames each file into place, or else none. No program is ever written
// to or missing, so one that runs keeps its code and one that starts is whole.
func swap(changes []change) error {
	if len(changes) == 0 {
		return nil
	}
	first, kept := changes[0], changes[0].staged+".old"
	unkept := os.Link(first.target, kept) // not every file system can
	if err := os.Rename(first.staged, first.target); err != nil {
		return err
	}
	err := swap(changes[1:])
	if err != nil && errors.Is(unkept, fs.ErrNotExist) && os.Remove(first.target) == nil {
		return err // the file was a new one
	}
	if err != nil && (unkept != nil || os.Rename(kept, first.target) != nil) {
		err = fmt.Errorf("%w; %s is the new one already", err, first.target)
	}
	return err
}

// replaceManuals brings man pages and completions along. hmz works without them.
func (s *stage) replaceManuals() {
	for _, manual := range s.manuals {
		text, err := os.ReadFile(manual.staged)
		if err == nil {
			err = atomicfile.Write(manual.target, text, 0o644)
		}
		if err != nil {
			s.note("%s is still the old one: %v", manual.target, err)
		}
	}
}

// noteOtherPlatforms names the copies that hmz sends to other machines, which no archive holds.
func (s *stage) noteOtherPlatforms() {
	for _, pattern := range []string{"hmz-linux-*", "hmz-darwin-*"} {
		names, _ := fs.Glob(os.DirFS(s.dir()), pattern) // the patterns are sound
		for _, name := range names {
			s.note("%s is still the old one; replace it with the new release's", filepath.Join(s.dir(), name))
		}
	}
}

const startTimeout = 20 * time.Second

// check starts each staged program, and drops each adapter that is older than the installed one.
func (s *stage) check(ctx context.Context, release Release) error {
	switch got, err := hmzVersion(ctx, s.hmz.staged); {
	case err != nil:
		return fmt.Errorf("the new hmz does not work here: `--version` %w", err)
	case got != release.Version:
		return fmt.Errorf("the new hmz says that it is %.40q, but the feed promised %s", got, release.Version)
	}
	// Ask the installed file for its version, since another update may have replaced it after this process began.
	switch now, err := hmzVersion(ctx, s.Path); {
	case err != nil:
		return fmt.Errorf("%s --version %w", s.Path, err)
	case !release.Replaces(now):
		return fmt.Errorf("%s is version %.40s, which %s does not replace", s.Path, now, release.Version)
	}
	var wanted []change
	for _, adapter := range s.adapters {
		name := strings.TrimPrefix(filepath.Base(adapter.target), plugin.BinaryPrefix)
		replaces, err := s.replaces(ctx, adapter, "adapter "+name, "describe")
		if err != nil {
			return err
		}
		if replaces {
			wanted = append(wanted, adapter)
			s.Adapters = append(s.Adapters, name)
		}
	}
	s.adapters = wanted
	return context.Cause(ctx)
}

// replaces starts a staged adapter or runner, and reports whether it is at least as new as the installed one.
func (s *stage) replaces(ctx context.Context, next change, label, command string) (bool, error) {
	offered, err := manifestVersion(ctx, next.staged, command)
	if err != nil {
		return false, fmt.Errorf("the new %s does not work here: %w", label, err)
	}
	if have, _ := manifestVersion(ctx, next.target, command); version.Newer(have, offered) { // a broken one is replaced
		s.note("the %s stays at %s, since the release has only %s", label, have, offered)
		return false, nil
	}
	return true, nil
}

func hmzVersion(ctx context.Context, path string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	printed, err := client.Query(ctx, []string{}, path, "--version")
	return strings.TrimPrefix(strings.TrimSpace(string(printed)), "hmz "), err
}

// manifestVersion reads no more of the manifest that command prints, whose protocol may be newer than this hmz.
func manifestVersion(ctx context.Context, path, command string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	var manifest struct{ Version string }
	printed, err := client.Ask(ctx, path, command)
	if err != nil {
		return "", fmt.Errorf("`%s` %w", command, err)
	}
	err = json.Unmarshal(printed, &manifest)
	return manifest.Version, err
}
