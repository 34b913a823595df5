package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"hmz.local/sdk/plugin"
)

// maxCatalog is the most that a CLI may print about its models.
const maxCatalog = 8 << 20

// Models asks the CLI at path, with env as its whole environment, for the names
// of its models. It spends nothing. A CLI with no catalog gives [errors.ErrUnsupported].
func Models(ctx context.Context, catalog plugin.Catalog, env []string, path string) ([]string, error) {
	if len(catalog.Args) == 0 {
		return nil, fmt.Errorf("%s cannot list its models: %w", path, errors.ErrUnsupported)
	}
	printed, err := query(ctx, env, catalog.Input, maxCatalog, path, catalog.Args)
	if err != nil {
		return nil, fmt.Errorf("asked for its models, %s %w", path, err)
	}
	var names []string
	if catalog.Pattern != "" {
		pattern, err := regexp.Compile(catalog.Pattern)
		if err != nil {
			return nil, err
		}
		for _, match := range pattern.FindAllSubmatch(printed, -1) {
			names = append(names, string(match[len(match)-1]))
		}
	}
	for decoder := json.NewDecoder(bytes.NewReader(printed)); catalog.Pattern == "" && decoder.More(); {
		var value any
		if err := decoder.Decode(&value); err != nil {
			return nil, fmt.Errorf("asked for its models, %s printed no JSON: %w", path, err)
		}
		names = append(names, namesAt(value, strings.Split(catalog.Path, "."))...)
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%s lists no models; it may need a sign-in first", path)
	}
	return names, nil
}

func namesAt(value any, path []string) (names []string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			names = append(names, namesAt(item, path)...)
		}
	case map[string]any:
		if len(path) == 0 {
			return slices.Sorted(maps.Keys(value))
		}
		return namesAt(value[path[0]], path[1:])
	case string:
		if len(path) == 0 && value != "" {
			return []string{value}
		}
	}
	return names
}
