package settings

import (
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/price"
)

const longContext = "long_context"

var (
	tokenRates = []string{"input", "output", "cache_read", "cache_write", "cache_write_1h"}
	modelRates = slices.Concat(tokenRates, []string{"web_search", "fast", longContext})
	bandRates  = slices.Concat(tokenRates, []string{"above"})
)

// prices reads the user's own rates, by model.
func (d *document) prices(node *yaml.Node) (map[string]price.Rates, error) {
	return decodeMap(d, node, func(model, body *yaml.Node) (price.Rates, error) {
		named, long, err := d.rates(body, modelRates)
		if err != nil {
			return price.Rates{}, err
		}
		rates, ok := price.NewRates(named)
		if !ok {
			return rates, d.errorf(model, "prices: %.80s needs both input and output, each 0 or more US dollars for a million tokens", model.Value)
		}
		if long != nil {
			rates.Bands, err = d.band(long)
		}
		return rates, err
	})
}

func (d *document) band(node *yaml.Node) ([]price.Band, error) {
	named, _, err := d.rates(node, bandRates)
	if err != nil {
		return nil, err
	}
	rates, ok := price.NewRates(named)
	above := int64(named["above"])
	if !ok || above < 1000 {
		return nil, d.errorf(node, "prices: %s needs input, output and the size of prompt that they are for, such as {above: 200000, input: 6, output: 22.5}", longContext)
	}
	return []price.Band{{Above: above, Rates: rates}}, nil
}

// rates reads a mapping of numbers, whose keys must be among kinds. It returns the node under long_context unread.
func (d *document) rates(node *yaml.Node, kinds []string) (named map[string]float64, long *yaml.Node, err error) {
	named = map[string]float64{}
	err = d.each(node, func(kind, value *yaml.Node) (err error) {
		if !slices.Contains(kinds, kind.Value) {
			return d.misspelt(kind, kinds...)
		}
		if kind.Value == longContext {
			long = value
			return nil
		}
		if named[kind.Value], err = strconv.ParseFloat(strings.TrimPrefix(value.Value, "$"), 64); err != nil {
			return d.errorf(value, "prices: %s must be a number, such as 3.75", kind.Value)
		}
		// In some locales 1.500 means 1500, so it is refused. Real prices such as
		// $1.875 have the same form, so only those that end in 0 are checked.
		if err := budget.CheckNumber(value.Value); err != nil && strings.HasSuffix(value.Value, "0") {
			return d.errorf(value, "prices: %s: %w", kind.Value, err)
		}
		return nil
	})
	return named, long, err
}
