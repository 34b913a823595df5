package update

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"hmz.local/core/internal/config/version"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/host/client"
)

const startTimeout = 20 * time.Second

// check starts each staged program, and drops each adapter that is older than the installed one.
func (s *stage) check(ctx context.Context, release Release) error {
	switch got, err := hmzVersion(ctx, s.hmz.staged); {
	case err != nil:
		return fmt.Errorf("the new hmz does not work here: `--version` %w", err)
	case got != release.Version:
		return fmt.Errorf("the new hmz says that it is %.40q, but the feed promised %s", got, release.Version)
	}
	// Ask the installed file for its version, since another update may have replaced it after this process began.
	switch now, err := hmzVersion(ctx, s.Path); {
	case err != nil:
		return fmt.Errorf("%s --version %w", s.Path, err)
	case !release.Replaces(now):
		return fmt.Errorf("%s is version %.40s, which %s does not replace", s.Path, now, release.Version)
	}
	var wanted []change
	for _, adapter := range s.adapters {
		name := strings.TrimPrefix(filepath.Base(adapter.target), plugin.BinaryPrefix)
		offered, err := adapterVersion(ctx, adapter.staged)
		if err != nil {
			return fmt.Errorf("the new adapter %s does not work here: %w", name, err)
		}
		if have, _ := adapterVersion(ctx, adapter.target); version.Newer(have, offered) { // a broken one is replaced
			s.note("the adapter %s stays at %s, since the release has only %s", name, have, offered)
			continue
		}
		wanted, s.Adapters = append(wanted, adapter), append(s.Adapters, name)
	}
	s.adapters = wanted
	return context.Cause(ctx)
}

func hmzVersion(ctx context.Context, path string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	printed, err := client.Query(ctx, []string{}, path, "--version")
	return strings.TrimPrefix(strings.TrimSpace(string(printed)), "hmz "), err
}

// adapterVersion reads no more of the manifest, whose protocol may be newer than this hmz.
func adapterVersion(ctx context.Context, path string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	var manifest struct{ Version string }
	printed, err := client.Describe(ctx, path)
	if err == nil {
		err = json.Unmarshal(printed, &manifest)
	}
	return manifest.Version, err
}
