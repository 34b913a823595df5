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

// A lastCheck is the cache in releases.json. The file's time says when the feed was last asked.
type lastCheck struct {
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
	path, err := lastCheckPath()
	if err != nil {
		return ""
	}
	var known lastCheck
	if text, _ := textfile.Read(path, feedLimit); json.Unmarshal(text, &known) != nil || known.Feed != f.digest() {
		known = lastCheck{}
	} else if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()).Abs() < askEvery {
		return known.Latest
	}
	if release, err := f.Latest(ctx); err == nil {
		return release.Version
	}
	if ctx.Err() == nil { // a cancelled request does not count as today's
		f.remember(known.Latest)
	}
	return known.Latest
}

func (f Feed) remember(latest string) {
	if path, err := lastCheckPath(); err == nil {
		text, _ := json.Marshal(lastCheck{latest, f.digest()}) // strings
		_ = atomicfile.Write(path, append(text, '\n'), 0o600)  // it is only a cache
	}
}

func (f Feed) digest() string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(f))) }

func lastCheckPath() (string, error) {
	dir, err := paths.Machine()
	return filepath.Join(dir, "releases.json"), err
}
