package adapter

import (
	"context"
	"fmt"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/host/client"
)

// Keys asks the adapter what its CLI would do with the user's keys. Its manifest must say that it answers.
func (l Listing) Keys(ctx context.Context, survey plugin.Survey) (plugin.KeyUse, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	use, err := client.Keys(ctx, l.program(), survey)
	if err != nil {
		return use, fmt.Errorf("adapter %s cannot say which keys its CLI uses: %w; update it, or go direct with %[1]s@%[3]s", l.Name, err, "local")
	}
	return use, nil
}
