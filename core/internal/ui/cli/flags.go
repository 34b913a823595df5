package cli

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"
)

func toggle(name, usage string) cli.Flag {
	return &cli.BoolFlag{Name: name, Usage: usage, DisableDefaultText: true}
}

func jsonFlag() cli.Flag { return toggle("json", "print JSON") }

// A listFlag may be repeated. In help it is named once, as any other flag is.
type listFlag struct{ *cli.StringSliceFlag }

func (f listFlag) String() string {
	return (&cli.StringFlag{Name: f.Name, Aliases: f.Aliases, Usage: f.Usage}).String()
}

func repeated(name, short, usage string) cli.Flag {
	return listFlag{&cli.StringSliceFlag{Name: name, Aliases: strings.Fields(short), Usage: usage, KeepSpace: true}}
}

// An optionalFlag takes a value only after "=".
type optionalFlag struct{ *cli.StringFlag }

func optional(name, usage string) cli.Flag {
	return optionalFlag{&cli.StringFlag{Name: name, Usage: usage}}
}

func (f optionalFlag) String() string {
	name, usage, _ := strings.Cut(f.StringFlag.String(), "\t")
	return strings.Replace(name, " ", "[=", 1) + "]\t" + usage
}

// either reads a pair of opposite toggles.
func either(c *cli.Context, on, off string, into *bool) error {
	switch {
	case c.IsSet(on) && c.IsSet(off):
		return misused("give --%s or --%s, not both", on, off)
	case c.IsSet(on):
		*into = c.Bool(on)
	case c.IsSet(off):
		*into = !c.Bool(off)
	}
	return nil
}

func limitOf(c *cli.Context, flag string) (int, error) {
	if !c.IsSet(flag) {
		return math.MaxInt, nil
	}
	limit, err := strconv.Atoi(c.String(flag))
	if err != nil || limit < 1 {
		return 0, misused("--%s takes a whole number from 1, not %q", flag, c.String(flag))
	}
	return limit, nil
}

func commaList(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item != "" && !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return items
}
