package monitor

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/tui/styled"
)

// Seconds returns the time that has counted against a run's budget.
func Seconds(s *live.Status, now time.Time) float64 {
	if s.Ticking {
		return s.Seconds + max(now.Sub(s.At).Seconds(), 0)
	}
	return s.Seconds
}

func spend(s *live.Status, now time.Time, width int) []string {
	gauge := func(label, used string, share float64, limit string) string {
		if limit == "" {
			return "  " + styled.Dim.Paint(styled.Pad(label, 8)) + used
		}
		return "  " + styled.Dim.Paint(styled.Pad(label, 8)) + styled.Pad(used+" of "+limit, 20) + bar(share, min(width-32, 40))
	}
	seconds, u := Seconds(s, now), s.Usage
	clock, cost, output := gauge("time", progress.Seconds(seconds), 0, ""), gauge("cost", "unknown", 0, ""), gauge("output", progress.Count(u.Output), 0, "")
	if limit := s.Budget.Duration; limit != nil {
		clock = gauge("time", progress.Seconds(seconds), seconds/limit.Seconds(), progress.Elapsed(*limit))
	}
	dollars, spent := 0.0, "unknown"
	if u.Cost != nil {
		dollars, spent = *u.Cost, progress.Money(*u.Cost)
		cost = gauge("cost", spent, 0, "")
	}
	if limit := s.Budget.Cost; limit != nil && !math.IsInf(*limit, 1) {
		cost = gauge("cost", spent, dollars / *limit, progress.Money(*limit))
	}
	if limit := s.Budget.OutputTokens; limit != nil {
		output = gauge("output", progress.Count(u.Output), float64(u.Output)/float64(*limit), progress.Count(*limit))
	}
	input := progress.Count(u.Input)
	if u.CacheRead+u.CacheWrite > 0 {
		input += styled.Dim.Paint(" · cache read " + progress.Count(u.CacheRead) + " · written " + progress.Count(u.CacheWrite))
	}
	lines := []string{clock, cost, output, gauge("input", input, 0, "")}
	if limit := s.Budget.Quota; limit != nil {
		lines = append(lines, gauge("quota", quota.Percent(s.QuotaUsed), s.QuotaUsed / *limit, quota.Percent(*limit)))
	}
	label := "models"
	for _, model := range slices.Sorted(maps.Keys(u.Tokens)) {
		lines = append(lines, gauge(label, progress.Count(u.Tokens[model])+" "+styled.Dim.Line(model), 0, ""))
		label = ""
	}
	return lines
}

func bar(share float64, width int) string {
	style := styled.Green
	switch {
	case share >= 1 || math.IsNaN(share): // a limit of 0
		style, share = styled.Red, 1
	case share >= 0.8:
		style = styled.Yellow
	}
	width = max(width, 0)
	full := int(math.Round(max(share, 0) * float64(width)))
	return style.Paint(strings.Repeat("━", full)) + styled.Dim.Paint(strings.Repeat("┄", width-full))
}
