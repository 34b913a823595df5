// Package update learns of new releases from a feed, and installs one in place
// of the running program. docs/reference/upkeep.md describes it for users.
//
// # The feed
//
//	{"version": "1.1.0", "archives": {"linux-amd64": {"url": "hmz.tar.gz", "sha256": "3f1c…"}}}
//
// A url is whole, or relative to the feed. It must be https, also after a redirect, unless it
// is on the loopback, and a feed on a server may not name a local file. An archive is a gzipped
// tar of one folder with bin/hmz in it. The limits are 1 MiB for the feed, 1 GiB for an archive
// and 2 GiB unpacked. A download that is silent for a minute fails.
//
// # An update
//
//  1. Lock hmz's folder, and download the archive into .hmz-update there.
//  2. Check its SHA-256 against the feed.
//  3. Unpack the files that are installed already, and add only hmz-forge and the runners.
//     Skip an adapter or a runner that is a link, or is newer than the release's.
//  4. Start each new program. hmz and hmz-forge must report the promised version.
//  5. Rename each into place, hmz last. If one rename fails, undo the others.
//
// A kill before step 5 changes nothing. After a kill within it, every program is whole and hmz
// is still the old one. A package claims its install with a file share/hmz/installed-by
// beside bin, and is then left alone.
package update

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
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
	value = strings.TrimSpace(value)
	switch strings.ToLower(value) {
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
	sum, err = hex.DecodeString(ours.SHA256)
	if err != nil || len(sum) != sha256.Size {
		return from, nil, fmt.Errorf("the feed gives no SHA-256 for the archive for %s", platform)
	}
	from, err = r.feed.resolve(ours.URL)
	return from, sum, err
}

const maxRedirects = 10

// A source is a file, here or on a server. No error repeats its URL, which may hold a token.
type source struct{ url *url.URL }

func sourceOf(text string) (source, error) {
	if !strings.Contains(text, "://") {
		path, err := filepath.Abs(text)
		return source{&url.URL{Scheme: "file", Path: path}}, err
	}
	parsed, err := url.Parse(text)
	if err != nil {
		return source{}, errors.New("its address is not a URL")
	}
	return source{parsed}, nil
}

func (p source) local() bool { return p.url.Scheme == "file" }

// resolve follows a reference in the file at p.
func (p source) resolve(reference string) (source, error) {
	parsed, err := p.url.Parse(reference)
	if err != nil {
		return source{}, errors.New("the feed's address for the archive is not a URL")
	}
	found := source{parsed}
	if found.local() && !p.local() {
		return source{}, errors.New("a feed on a server may not name a file on this machine")
	}
	return found, nil
}

func (p source) open(ctx context.Context) (io.ReadCloser, error) {
	if p.local() {
		if info, err := os.Stat(p.url.Path); err == nil && !info.Mode().IsRegular() { // a pipe would block for ever
			return nil, fmt.Errorf("%s is not a file", p.url.Path)
		}
		return os.Open(p.url.Path)
	}
	if err := checkTransport(p.url); err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url.String(), nil)
	if err != nil {
		return nil, errors.New("its address is not a URL")
	}
	request.Header.Set("Accept-Encoding", "identity") // otherwise net/http may decompress the archive, and its checksum would differ
	client := http.Client{CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects {
			return errors.New("too many redirects")
		}
		next.Header.Del("Referer")
		return checkTransport(next.URL)
	}}
	answer, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, failed.Err
	} else if err != nil {
		return nil, err
	}
	if answer.StatusCode != http.StatusOK {
		answer.Body.Close()
		return nil, fmt.Errorf("%s answered %d", answer.Request.URL.Host, answer.StatusCode)
	}
	return answer.Body, nil
}

// checkTransport refuses what a stranger on the network could rewrite, checksum and all.
func checkTransport(address *url.URL) error {
	ip, _ := netip.ParseAddr(address.Hostname())
	switch {
	case address.Scheme == "https":
	case address.Scheme != "http":
		return fmt.Errorf("%.20q is not https", address.Scheme)
	case !ip.IsLoopback() && !strings.EqualFold(address.Hostname(), "localhost"):
		return fmt.Errorf("plain http is only for the loopback, and %s needs https", address.Hostname())
	}
	return nil
}
