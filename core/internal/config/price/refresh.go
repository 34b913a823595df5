package price

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"hmz.local/core/internal/fsutil/textfile"
)

const (
	defaultSource = "https://openllmprices.com/data/prices.json"
	staleAfter    = 24 * time.Hour
	retryAfter    = time.Hour
	fetchTimeout  = 20 * time.Second
)

var errUnchanged = errors.New("the feed has not changed")

// last is this process's latest attempt. Its lock is held all through one, so
// that a run which must wait also waits for another's.
var last struct {
	sync.Mutex
	source, path string
	at           time.Time
	err          error
}

// source returns the feed's URL or path, or "" if fetching is off.
func source() string {
	value, set := os.LookupEnv("HUMANIZE_PRICES")
	if !set {
		return defaultSource
	}
	switch value = strings.TrimSpace(value); strings.ToLower(value) {
	case "off", "0", "no", "none":
		return ""
	}
	return value
}

// refreshCache replaces a cache that is stale or from another source. On any
// error the cache stays as it was.
func refreshCache(ctx context.Context, source string) error {
	if source == "" {
		return nil
	}
	path, err := cachePath()
	if err != nil {
		return err
	}
	last.Lock()
	defer last.Unlock()
	old := readCache()
	if old.Source != source || old.Form != cacheForm || len(old.Models) == 0 {
		old.ETag = ""
	} else if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()).Abs() < staleAfter {
		return nil
	}
	if last.source == source && last.path == path && time.Since(last.at) < retryAfter {
		return last.err
	}
	if err = replace(ctx, path, source, old.ETag); err != nil {
		err = fmt.Errorf("the price feed (HUMANIZE_PRICES) was not used: %w", err)
	}
	if ctx.Err() == nil { // one that was called off does not count
		last.source, last.path, last.at, last.err = source, path, time.Now(), err
	}
	return err
}

func replace(ctx context.Context, path, source, etag string) error {
	sweep(filepath.Dir(path))
	text, etag, err := fetch(ctx, source, etag)
	now := time.Now()
	if errors.Is(err, errUnchanged) {
		return os.Chtimes(path, now, now)
	}
	if err != nil {
		return err
	}
	fresh, err := parseFeed(text)
	if err != nil {
		return err
	}
	fresh.Source, fresh.ETag, fresh.Fetched = source, etag, float64(now.Unix())
	return fresh.write(path)
}

func fetch(ctx context.Context, source, etag string) (text []byte, newETag string, err error) {
	if !strings.Contains(source, "://") {
		text, err = textfile.Read(source, sizeLimit)
		return text, "", err
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, source, nil)
	if err != nil {
		return nil, "", errors.New("it is not a URL")
	}
	if etag != "" {
		request.Header.Set("If-None-Match", etag)
	}
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err // the URL may hold a token
		}
		return nil, "", err
	}
	defer answer.Body.Close()
	switch {
	case answer.StatusCode == http.StatusNotModified && etag != "":
		return nil, "", errUnchanged
	case answer.StatusCode != http.StatusOK:
		return nil, "", fmt.Errorf("its server answered %d", answer.StatusCode)
	}
	text, err = textfile.ReadFrom(answer.Body, "the feed", sizeLimit)
	return text, answer.Header.Get("ETag"), err
}
