package price

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/fsutil/atomicfile"
	"hmz.local/core/internal/fsutil/textfile"
)

const (
	cacheName = "prices.json"
	sizeLimit = 64 << 20
	// abandoned is the age at which a temporary file is taken for that of a dead writer.
	abandoned = 10 * time.Minute
	// cacheForm is the cache's version. Raise it when more of the feed is kept, so that an unchanged feed is read again.
	cacheForm = 1
)

// A cache is the content of prices.json. The file's modification time says how old it is.
type cache struct {
	Form    int                `json:"form"`
	Source  string             `json:"source"`
	ETag    string             `json:"etag"`
	Fetched float64            `json:"fetched"`
	Date    string             `json:"date"`
	Models  map[string]listing `json:"models"`
}

type listing struct {
	Provider   string             `json:"provider"`
	Name       string             `json:"name"`
	PerMillion map[string]float64 `json:"per_million"`
	// Above has the rates that change once a prompt is above a size.
	Above map[int64]map[string]float64 `json:"above,omitempty"`
}

func (l listing) rates() (Rates, bool) {
	rates, ok := NewRates(l.PerMillion)
	if !ok {
		return Rates{}, false
	}
	named := maps.Clone(l.PerMillion)
	for _, size := range slices.Sorted(maps.Keys(l.Above)) {
		maps.Copy(named, l.Above[size])
		if long, ok := NewRates(named); ok {
			rates.Bands = append(rates.Bands, Band{size, long})
		}
	}
	return rates, true
}

func cachePath() (string, error) {
	dir, err := paths.Machine()
	return filepath.Join(dir, cacheName), err
}

// readCache returns an empty cache if the file cannot be read.
func readCache() (c cache) {
	path, err := cachePath()
	if err != nil {
		return cache{}
	}
	if text, err := textfile.Read(path, sizeLimit); err != nil || json.Unmarshal(text, &c) != nil {
		return cache{}
	}
	return c
}

// index returns the rates by each model's id, and also by its name unless that is another model's id.
func (c cache) index() index {
	byID, byName := index{}, index{}
	for _, id := range slices.Sorted(maps.Keys(c.Models)) {
		if rates, ok := c.Models[id].rates(); ok {
			byID.add(id, rates)
			byName.add(c.Models[id].Name, rates)
		}
	}
	maps.Copy(byName, byID)
	return byName
}

// sweep removes the temporary files that dead writers have left in dir.
func sweep(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		current, _ := filepath.Match("."+cacheName+".*.new", entry.Name())
		former, _ := filepath.Match(cacheName+".*", entry.Name())
		if info, err := entry.Info(); (current || former) && err == nil && time.Since(info.ModTime()) > abandoned {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

const (
	defaultSource = "https://openllmprices.com/data/prices.json"
	staleAfter    = 24 * time.Hour
	retryAfter    = time.Hour
	fetchTimeout  = 20 * time.Second
)

var errUnchanged = errors.New("the feed has not changed")

// last is this process's latest attempt to fetch the feed. Its lock is held throughout
// an attempt, so that a run which needs prices waits for one that is under way.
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
	value = strings.TrimSpace(value)
	switch strings.ToLower(value) {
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
	if ctx.Err() == nil { // a cancelled attempt may be repeated at once
		last.source, last.path = source, path
		last.at = time.Now()
		last.err = err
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
	fresh.Source = source
	fresh.ETag = etag
	fresh.Fetched = float64(now.Unix())
	text, err = json.Marshal(fresh)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, text, 0o600)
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
