package settings

import (
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/budget"
	"hmz.local/core/internal/price"
)

// prices reads the user's own rates, by model.
func (d *document) prices(node *yaml.Node) (map[string]price.Rates, error) {
	own := map[string]price.Rates{}
	err := d.each(node, func(model, body *yaml.Node) error {
		named, err := d.rates(body)
		if err != nil {
			return err
		}
		rates, ok := price.NewRates(named)
		if !ok {
			return d.errorf(model, "prices: %.80s needs both input and output, each 0 or more US dollars for a million tokens", model.Value)
		}
		own[model.Value] = rates
		return nil
	})
	return own, err
}

func (d *document) rates(node *yaml.Node) (map[string]float64, error) {
	named := map[string]float64{}
	err := d.each(node, func(kind, value *yaml.Node) (err error) {
		if kinds := []string{"input", "output", "cache_read", "cache_write"}; !slices.Contains(kinds, kind.Value) {
			return d.misspelt(kind, kinds...)
		}
		if named[kind.Value], err = strconv.ParseFloat(strings.TrimPrefix(value.Value, "$"), 64); err != nil {
			return d.errorf(value, "prices: %s must be a number, such as 3.75", kind.Value)
		}
		// Vendors do ask $1.875 or $3.125, and none asks a thousand times that.
		if err := budget.CheckNumber(value.Value); err != nil && strings.HasSuffix(value.Value, "0") {
			return d.errorf(value, "prices: %s: %w", kind.Value, err)
		}
		return nil
	})
	return named, err
}
