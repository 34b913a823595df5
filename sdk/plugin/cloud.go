package plugin

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
)

// regionPlaceholder stands for the region in Cloud.Hosts.
const regionPlaceholder = "{region}"

// A Cloud is a provider that a variable switches the CLI to. While it is on,
// the fence opens its hosts and its key stores.
type Cloud struct {
	Switch        string `json:"switch"`           // the variable that turns it on
	Region        string `json:"region,omitempty"` // the variable that fills in "{region}"
	DefaultRegion string `json:"default_region,omitempty"`
	// Endpoint is the variable that points the CLI at another server of this cloud.
	Endpoint string   `json:"endpoint,omitempty"`
	Hosts    []string `json:"hosts,omitempty"` // each may hold "{region}"
	Reads    []string `json:"reads,omitempty"` // as Manifest.Reads
	// Keys are the variables that the CLI signs in to it with. They are withheld while it is off.
	Keys []string `json:"keys,omitempty"`
}

// A Reach is what a CLI needs of its fence to sign in to a provider, and to ask it.
type Reach struct {
	Reads []string `json:"reads,omitempty"` // as Manifest.Reads, or whole paths
	Hosts []string `json:"hosts,omitempty"`
}

// Add adds the files and hosts of other to r, sorted and without repeats.
func (r *Reach) Add(other Reach) {
	r.Reads = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Reads, other.Reads))))
	r.Hosts = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Hosts, other.Hosts))))
}

// ReachOf returns the files and the servers that the values name, each as a whole path or a URL. It skips any other.
func ReachOf(values ...string) (r Reach) {
	for _, value := range values {
		if host := HostIn(value); host != "" {
			r.Hosts = append(r.Hosts, host)
		} else if filepath.IsAbs(value) {
			r.Reads = append(r.Reads, value)
		}
	}
	return r
}

// HostIn returns the host, and any port, of a URL. It is "" for anything else, and for a pattern.
func HostIn(address string) string {
	parsed, err := url.Parse(strings.TrimSpace(address))
	if err != nil || parsed.Scheme == "" || strings.Contains(parsed.Host, "*") {
		return ""
	}
	return parsed.Host
}

// On reports whether the CLI's environment switches it to c.
func (c Cloud) On(getenv func(string) string) bool {
	return slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(strings.TrimSpace(getenv(c.Switch))))
}

// CloudKeys returns the keys of the clouds that the CLI's environment switches on.
func (m Manifest) CloudKeys(getenv func(string) string) (names []string) {
	for _, cloud := range m.Clouds {
		if cloud.On(getenv) {
			names = append(names, cloud.Keys...)
		}
	}
	return names
}

// RegionalHosts returns Hosts with the region filled in. A region that is not
// one label of a host name opens none of the hosts that would hold it.
func (c Cloud) RegionalHosts(getenv func(string) string) []string {
	return InRegion(cmp.Or(getenv(c.Region), c.DefaultRegion), c.Hosts...)
}

// InRegion is [Cloud.RegionalHosts] for a region that is known.
func InRegion(region string, patterns ...string) (hosts []string) {
	region = strings.ToLower(region)
	isLabel := region != "" && strings.Trim(region, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
	for _, host := range patterns {
		if isLabel || !strings.Contains(host, regionPlaceholder) {
			hosts = append(hosts, strings.ReplaceAll(host, regionPlaceholder, region))
		}
	}
	return hosts
}
