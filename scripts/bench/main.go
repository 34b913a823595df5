// Command bench measures hmz against a baseline on the same machine, and says
// whether each target is met. docs/internals/performance.md describes the method.
//
//	go run ./scripts/bench [-bin DIR] [NAME...]
//
// Each measurement adds itself to measurements, in the init function of its file.
package main

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
)

// measurements are keyed by the name that selects them.
var measurements = map[string]func(*lab) ([]figure, error){}

// A figure meets its target if value/baseline is no more than that.
type figure struct {
	name, unit      string
	value, baseline float64
	against         string // what the baseline is
	target          float64
}

func (f figure) met() bool { return f.value/f.baseline <= f.target }

func main() {
	bin := flag.String("bin", "bin", "the `folder` that holds hmz and its adapters")
	flag.Parse()
	if root := os.Getenv(labVar); root != "" {
		os.Exit(runOffline(&lab{root: root, bin: *bin}, flag.Arg(0)))
	}
	figures, err := measure(*bin, flag.Args())
	report(figures)
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	if slices.ContainsFunc(figures, func(f figure) bool { return !f.met() }) {
		os.Exit(1)
	}
}

func measure(bin string, names []string) (figures []figure, err error) {
	known := slices.Sorted(maps.Keys(measurements))
	if len(names) == 0 {
		names = known
	}
	for _, name := range names {
		if measurements[name] == nil {
			return nil, fmt.Errorf("no measurement is named %q; use one of: %s", name, strings.Join(known, ", "))
		}
	}
	l, err := newLab(bin)
	if err != nil {
		return nil, err
	}
	defer l.close()
	for _, name := range names {
		fmt.Fprintln(os.Stderr, "measuring", name)
		if err := l.reset(); err != nil {
			return figures, err
		}
		found, err := measurements[name](l)
		if err != nil {
			return figures, fmt.Errorf("%s: %w", name, err)
		}
		figures = append(figures, found...)
	}
	return figures, nil
}

func report(figures []figure) {
	if len(figures) == 0 {
		return
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "FIGURE\tHMZ\tBASELINE\tRATIO\tTARGET\tRESULT")
	for _, f := range figures {
		result := "missed"
		if f.met() {
			result = "met"
		}
		fmt.Fprintf(table, "%s\t%.1f %s\t%.1f %s (%s)\t%.2f\t%g\t%s\n",
			f.name, f.value, f.unit, f.baseline, f.unit, f.against, f.value/f.baseline, f.target, result)
	}
	table.Flush()
}
