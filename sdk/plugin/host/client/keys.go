package client

import (
	"context"
	"encoding/json"
	"fmt"

	"hmz.local/sdk/plugin"
)

// Keys asks the adapter at path what its CLI would do with the user's keys.
func Keys(ctx context.Context, path string, survey plugin.Survey) (use plugin.KeyUse, err error) {
	input, err := json.Marshal(survey)
	if err != nil {
		return use, err
	}
	printed, err := query(ctx, scrubbedEnv(), string(input), MaxManifest, path, []string{plugin.KeysCommand})
	if err == nil {
		err = json.Unmarshal(printed, &use)
	}
	if err != nil {
		return use, fmt.Errorf("`%s`: %w", plugin.KeysCommand, err)
	}
	return use, nil
}
