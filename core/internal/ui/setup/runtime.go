package setup

import (
	"slices"

	"hmz.local/core/internal/config/settings"
)

// RuntimeKeys returns those that a form asks for.
func RuntimeKeys(backend string) []string {
	// The backend's own keys matter most, so those that all share go last.
	keys := slices.DeleteFunc(settings.RuntimeKeys(backend), func(key string) bool { return key == "made" })
	shared := len(settings.RuntimeKeys("")) - 1
	return slices.Concat(keys[shared:], keys[:shared])
}
