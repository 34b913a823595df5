package plugin

import (
	"cmp"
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
func (c Cloud) RegionalHosts(getenv func(string) string) (hosts []string) {
	region := strings.ToLower(cmp.Or(getenv(c.Region), c.DefaultRegion))
	isLabel := region != "" && strings.Trim(region, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
	for _, host := range c.Hosts {
		if isLabel || !strings.Contains(host, regionPlaceholder) {
			hosts = append(hosts, strings.ReplaceAll(host, regionPlaceholder, region))
		}
	}
	return hosts
}
