package price

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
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

// A feed is the document that HUMANIZE_PRICES names.
type feed struct {
	Currency, Unit string
	ExchangeRate   struct{ USDCNY float64 }
	Versions       []feedVersion
}

type feedVersion struct {
	Date   string
	Models []struct {
		ID, Name, Provider string
		PricingItems       []feedItem
	}
}

type feedItem struct {
	Category, Currency string
	Price              any // any, so that a price which is not a number does not spoil the whole feed
	Conditions         any
}

// parseFeed returns the newest prices of a feed.
func parseFeed(text []byte) (cache, error) {
	var f feed
	if err := json.Unmarshal(text, &f); err != nil {
		return cache{}, fmt.Errorf("it is not a price list: %w", err)
	}
	if !strings.EqualFold(f.Currency, "USD") || !strings.Contains(strings.ToUpper(f.Unit), "1M") {
		return cache{}, fmt.Errorf("its prices are in %.20q by %.40q, not in USD by 1M tokens", f.Currency, f.Unit)
	}
	c := cache{Form: cacheForm, Models: map[string]listing{}}
	if len(f.Versions) > 0 {
		newest := slices.MaxFunc(f.Versions, func(a, b feedVersion) int { return cmp.Compare(a.Date, b.Date) })
		c.Date = newest.Date
		for _, model := range newest.Models {
			_, taken := c.Models[model.ID]
			rates, above := f.perMillion(model.PricingItems)
			if _, ok := NewRates(rates); ok && !taken && model.ID != "" {
				c.Models[model.ID] = listing{model.Provider, model.Name, rates, above}
			}
		}
	}
	if len(c.Models) == 0 {
		return cache{}, errors.New("it prices no model")
	}
	return c, nil
}

// perMillion returns the rates for short prompts, and those that apply above each size
// of prompt. Of several items for one category and size, it takes the first usable one.
func (f feed) perMillion(items []feedItem) (rates map[string]float64, above map[int64]map[string]float64) {
	above = map[int64]map[string]float64{}
	for _, item := range items {
		name, _ := strings.CutSuffix(item.Category, "_tokens")
		usd, ok := item.Price.(float64)
		switch strings.ToUpper(item.Currency) {
		case "", "USD":
		case "CNY":
			usd /= f.ExchangeRate.USDCNY // without a rate this is infinite, which valid refuses
		default:
			ok = false
		}
		if !ok || !valid(usd) || !slices.Contains([]string{"input", "output", "cache_read", "cache_write"}, name) {
			continue
		}
		conditions, _ := item.Conditions.(map[string]any)
		if name == "cache_write" && conditions["cacheDuration"] == "1h" {
			name += "_1h"
		}
		contextRange, _ := conditions["contextRange"].(string)
		size := lowerBound(contextRange)
		if above[size] == nil {
			above[size] = map[string]float64{}
		}
		if _, taken := above[size][name]; !taken {
			above[size][name] = usd
		}
	}
	rates = map[string]float64{}
	for _, size := range slices.Backward(slices.Sorted(maps.Keys(above))) { // the rate for the shortest prompts is copied last, and wins
		maps.Copy(rates, above[size])
	}
	delete(above, 0)
	return rates, above
}

// rangeStart matches "> 200k", "input >= 1M", "32k < input <= 128k" and "32k-128k".
var rangeStart = sync.OnceValue(func() *regexp.Regexp {
	const size = `(\d+(?:\.\d+)?)\s*([km]?)`
	return regexp.MustCompile(`^[^\d<≤]*[>≥]=?\s*` + size + `|^\s*` + size + `(?:\s*tokens)?\s*(?:[<≤–-]|to\b)`)
})

// lowerBound returns the size of prompt at which one of the feed's context ranges
// starts. It returns 0 if the range starts at zero, or is not about the prompt.
func lowerBound(contextRange string) int64 {
	text := strings.ReplaceAll(strings.ToLower(contextRange), ",", "")
	text, _, _ = strings.Cut(text, "output")
	match := rangeStart().FindStringSubmatch(text)
	if match == nil {
		return 0
	}
	size, _ := strconv.ParseFloat(match[1]+match[3], 64) // only one of the pattern's two alternatives has matched, so the other group is empty
	switch match[2] + match[4] {
	case "k":
		size *= 1e3
	case "m":
		size *= 1e6
	}
	return int64(min(size, 1e12))
}
