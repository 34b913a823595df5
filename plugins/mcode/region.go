package main

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/sdk/plugin"
)

// chineseZones are the time zones in which mcode takes mainland China's platform.
var chineseZones = []string{"asia/shanghai", "asia/chongqing", "asia/chungking", "asia/harbin", "asia/urumqi", "asia/kashgar", "asia/beijing", "prc"}

// usualRegion returns the region that mcode takes without MAVIS_REGION: that of its last sign-in, or else that of the time zone.
func usualRegion(home string) string {
	var saved struct{ Regions struct{ Prod string } }
	content, _ := plugin.ReadSettings(filepath.Join(home, "preferences/mcode-region.json")) // there is none before a sign-in
	if json.Unmarshal(content, &saved) == nil && regionServers[saved.Regions.Prod] != "" {
		return saved.Regions.Prod
	}
	link, _ := os.Readlink("/etc/localtime")
	_, zone, _ := strings.Cut(link, "zoneinfo/")
	if slices.Contains(chineseZones, strings.ToLower(cmp.Or(strings.TrimPrefix(os.Getenv("TZ"), ":"), zone))) {
		return "cn"
	}
	return "en"
}
