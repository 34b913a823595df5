package setup

import (
	"errors"

	"hmz.local/core/internal/settings"
	"hmz.local/core/internal/spec"
)

// CheckFallback refuses one that would do nothing, or could not be read back.
func CheckFallback(f settings.Fallback) error {
	if f.Place.CLI == "" || len(f.To)+f.Tries == 0 {
		return errors.New("a fallback needs the place that it is for, and retries or a place that takes over")
	}
	for _, place := range append([]spec.Agent{f.Place}, f.To...) {
		if err := CheckAgent(place); err != nil {
			return err
		}
	}
	return nil
}
