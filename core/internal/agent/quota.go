package agent

import "hmz.local/sdk/plugin"

func (h host) Quota(plugin.Quota) {}
