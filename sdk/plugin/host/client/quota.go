package client

import (
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/wire"
)

func decodeQuota(encoded *wire.Quota) plugin.Quota {
	quota := plugin.Quota{Paid: encoded.GetPaid()}
	for _, w := range encoded.GetWindows() {
		quota.Windows = append(quota.Windows, plugin.Window{
			Length: time.Duration(w.GetSeconds()) * time.Second, Family: w.GetFamily(), Used: w.GetUsed(), ResetAt: wire.Time(w.GetResetAt()),
		})
	}
	return quota
}
