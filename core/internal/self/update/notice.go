package update

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/fsutil/atomicfile"
	"hmz.local/core/internal/fsutil/textfile"
)

const askEvery = 24 * time.Hour

// A memo is releases.json. Its age is that of the last attempt.
type memo struct {
	Latest string `json:"latest"`
	Feed   string `json:"feed"` // a digest, since the URL may hold a token
}

// Notice returns a line about a newer release, or "". It may wait 10 s for the feed.
func Notice(ctx context.Context) string {
	here, err := Installed()
	feed, off := ConfiguredFeed()
	if err != nil || off != nil {
		return ""
	}
	return here.notice(ctx, feed)
}

func (i Installation) notice(ctx context.Context, feed Feed) string {
	if i.fromSource() {
		return ""
	}
	release := Release{Version: feed.Daily(ctx)}
	if !release.Replaces(i.Version) {
		return ""
	}
	advice := "run `hmz update`"
	if manager := i.manager(); manager != nil {
		advice = manager.advice
	}
	return fmt.Sprintf("hmz %s is out, and this is %s: %s", release.Version, i.Version, advice)
}

// Daily returns the newest version that is known, or "". It asks at most once a day, whether or not it is answered.
func (f Feed) Daily(ctx context.Context) string {
	path, err := memoPath()
	if err != nil {
		return ""
	}
	var known memo
	if text, _ := textfile.Read(path, feedLimit); json.Unmarshal(text, &known) != nil || known.Feed != f.digest() {
		known = memo{}
	} else if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()).Abs() < askEvery {
		return known.Latest
	}
	if release, err := f.Latest(ctx); err == nil {
		return release.Version
	}
	if ctx.Err() == nil { // one that was called off does not count
		f.remember(known.Latest)
	}
	return known.Latest
}

func (f Feed) remember(latest string) {
	if path, err := memoPath(); err == nil {
		text, _ := json.Marshal(memo{latest, f.digest()})     // strings
		_ = atomicfile.Write(path, append(text, '\n'), 0o600) // it is only a cache
	}
}

func (f Feed) digest() string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(f))) }

func memoPath() (string, error) {
	dir, err := paths.Machine()
	return filepath.Join(dir, "releases.json"), err
}
