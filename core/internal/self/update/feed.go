// Package update learns of new releases from a feed, and installs one in place
// of the running program. docs/updates.md has the feed's format.
package update

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"hmz.local/core/internal/config/version"
	"hmz.local/core/internal/fsutil/textfile"
)

const (
	platform    = runtime.GOOS + "-" + runtime.GOARCH
	feedLimit   = 1 << 20
	feedTimeout = 10 * time.Second
)

// defaultFeed is set by the linker: -X hmz.local/core/internal/self/update.defaultFeed=URL.
var defaultFeed string

// A Feed is the URL or the path of the file that names the newest release.
type Feed string

// ConfiguredFeed returns what HUMANIZE_RELEASES or else the build names. The error says why there is none.
func ConfiguredFeed() (Feed, error) {
	value, set := os.LookupEnv("HUMANIZE_RELEASES")
	if !set && defaultFeed == "" {
		return "", errors.New("this build knows no release feed; set HUMANIZE_RELEASES to the URL or the path of one")
	} else if !set {
		return Feed(defaultFeed), nil
	}
	switch value = strings.TrimSpace(value); strings.ToLower(value) {
	case "", "off", "0", "no", "none":
		return "", errors.New("HUMANIZE_RELEASES turns updates off; unset it, or set it to the URL or the path of a release feed")
	}
	return Feed(value), nil
}

// A Release is what a feed says.
type Release struct {
	Version  string             `json:"version"`
	Archives map[string]archive `json:"archives"` // by platform

	feed source
}

type archive struct {
	URL    string `json:"url"`
	SHA256 string `json:"sha256"`
}

// Replaces reports whether the release is one to move to from current.
func (r Release) Replaces(current string) bool {
	return version.Newer(r.Version, current) && !version.Early(r.Version)
}

// Latest reads the feed now, and keeps the answer for [Feed.Daily].
func (f Feed) Latest(ctx context.Context) (Release, error) {
	release, err := f.read(ctx)
	if err != nil {
		return Release{}, fmt.Errorf("cannot read the release feed: %w; check that HUMANIZE_RELEASES names a releases.json, or try again later", err)
	}
	f.remember(release.Version)
	return release, nil
}

func (f Feed) read(ctx context.Context) (Release, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, feedTimeout, fmt.Errorf("no answer in %s", feedTimeout))
	defer cancel()
	feed, err := sourceOf(string(f))
	if err != nil {
		return Release{}, err
	}
	body, err := feed.open(ctx)
	if err != nil {
		return Release{}, err
	}
	defer body.Close()
	text, err := textfile.ReadFrom(body, "it", feedLimit)
	if err != nil {
		return Release{}, err
	}
	release, err := parseRelease(text)
	release.feed = feed
	return release, err
}

func parseRelease(text []byte) (r Release, err error) {
	if err := json.Unmarshal(text, &r); err != nil {
		return Release{}, fmt.Errorf("it is not the JSON of a feed: %w", err)
	}
	if r.Version = strings.TrimPrefix(r.Version, "v"); !version.Valid(r.Version) {
		return Release{}, fmt.Errorf("its version is %.40q, and not one such as 1.2.3", r.Version)
	}
	return r, nil
}

// ours returns where this platform's archive lies, and its checksum.
func (r Release) ours() (from source, sum []byte, err error) {
	ours := r.Archives[platform]
	if ours.URL == "" {
		return from, nil, fmt.Errorf("release %s has no archive for %s", r.Version, platform)
	}
	if sum, err = hex.DecodeString(ours.SHA256); err != nil || len(sum) != sha256.Size {
		return from, nil, fmt.Errorf("the feed gives no SHA-256 for the archive for %s", platform)
	}
	from, err = r.feed.resolve(ours.URL)
	return from, sum, err
}
