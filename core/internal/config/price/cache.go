package price

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/fsutil/atomicfile"
	"hmz.local/core/internal/fsutil/textfile"
)

const (
	cacheName = "prices.json"
	sizeLimit = 64 << 20
	abandoned = 10 * time.Minute
	// cacheForm rises when more of the feed is kept, so that an unchanged feed is read again.
	cacheForm = 1
)

// A cache is prices.json. Its age is the file's.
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

// readCache takes a file that it cannot read for an empty one.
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

func (c cache) write(path string) error {
	text, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, text, 0o600)
}

// index knows a model by its id, and by its name unless that is another's id.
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

// sweep removes what writers that died have left in dir.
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
