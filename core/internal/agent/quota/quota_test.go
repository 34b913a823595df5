package quota

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

func freshPayer(t *testing.T) Payer {
	t.Helper()
	t.Setenv("TMPDIR", t.TempDir())
	t.Setenv("HUMANIZE_HOME", t.TempDir())
	return Payer{CLI: "a", Account: "one"}
}

func TestLimit(t *testing.T) {
	now := time.Now()
	week := func(family string, used float64, ahead time.Duration) []plugin.Window {
		return []plugin.Window{{Length: plugin.Week, Family: family, Used: used, ResetAt: now.Add(ahead)}}
	}
	const day = 24 * time.Hour
	for name, row := range map[string]struct {
		report   plugin.Quota
		consumer Consumer
		reserve  float64
		want     time.Duration
	}{
		"room":                    {report: plugin.Quota{Windows: week("", 0.99, day)}},
		"full":                    {report: plugin.Quota{Windows: week("", 1.2, day)}, want: day},
		"full, and may pay":       {report: plugin.Quota{Windows: week("", 1, day), Paid: true}, consumer: Consumer{ExtraUsage: true}},
		"paid, for no known end":  {report: plugin.Quota{Paid: true}, want: time.Hour},
		"at the reserve":          {report: plugin.Quota{Windows: week("", 0.7, day)}, reserve: 0.3, want: day},
		"a reserve beats paying":  {report: plugin.Quota{Windows: week("", 1, day)}, consumer: Consumer{ExtraUsage: true}, reserve: 0.1, want: day},
		"its family":              {report: plugin.Quota{Windows: week("Big", 1, day)}, consumer: Consumer{Model: "x-BIG-2"}, want: day},
		"another family":          {report: plugin.Quota{Windows: week("big", 1, day)}, consumer: Consumer{Model: "small"}, reserve: 0.1},
		"a reset in the past":     {report: plugin.Quota{Windows: week("", 1, -day)}, want: time.Hour},
		"a reset years ahead":     {report: plugin.Quota{Windows: week("", 1, 999*day)}, want: time.Hour},
		"a use that is no number": {report: plugin.Quota{Windows: week("", math.NaN(), day)}, reserve: 0.5},
	} {
		row.consumer.Payer = freshPayer(t)
		if err := row.consumer.Record(NewReading(row.report, now)); err != nil {
			t.Fatal(name, err)
		}
		var got time.Duration
		if limit := row.consumer.Limit(now, row.reserve); limit != nil {
			got = limit.ResetAt.Sub(now).Round(time.Second)
		}
		if later := row.consumer.Limit(now.Add(row.want+time.Second), row.reserve); got != row.want || later != nil {
			t.Errorf("%s: held for %s, want %s; and then by %v", name, got, row.want, later)
		}
	}
}

func TestARestCoversTheModelsOfItsLimit(t *testing.T) {
	for _, row := range []struct {
		limit failure.Error
		want  [3]bool
	}{
		{failure.Error{Kind: failure.Spent}, [3]bool{true, true, true}},
		{failure.Error{Kind: failure.Spent, Family: "big"}, [3]bool{true, true, false}},
		{failure.Error{Kind: failure.Throttled}, [3]bool{true, false, false}},
	} {
		rest := RestAfter(&row.limit, "", time.Now())
		if got := [3]bool{rest.Covers(""), rest.Covers("x-big"), rest.Covers("small")}; got != row.want {
			t.Errorf("%+v covers %v, want %v", row.limit, got, row.want)
		}
	}
}

// Reports of two weeks arrive out of order within each. The sum is what was used since the first to arrive.
func TestAGaugeCountsEachShareOnce(t *testing.T) {
	for seed := range uint64(200) {
		random, now := rand.New(rand.NewPCG(seed, 0)), time.Now()
		var gauge Gauge
		var got, want float64
		for week := range 2 {
			reset, most := now.Add(time.Hour), 0.0
			for i := range 1 + random.IntN(20) {
				used := random.Float64()
				if week+i == 0 {
					want = -used
				}
				most = max(most, used)
				got += gauge.Add(Payer{}, NewReading(plugin.Quota{Windows: []plugin.Window{{Length: plugin.Week, Used: used, ResetAt: reset}}}, now))
			}
			want += most
			now = reset.Add(time.Minute)
		}
		if math.Abs(got-want) > 1e-9 {
			t.Fatalf("seed %d: counted %g, want %g", seed, got, want)
		}
	}
}

func TestResetIn(t *testing.T) {
	now := time.Date(2027, 3, 4, 10, 0, 0, 0, time.Local)
	for message, want := range map[string]time.Time{
		"Usage limit reached for 5 hour. Your limit will reset at 2027-03-06 08:00:01": time.Date(2027, 3, 6, 0, 0, 1, 0, time.UTC),
		"You will regain access on 2027-04-01 at 00:00 UTC.":                           time.Date(2027, 4, 1, 0, 0, 0, 0, time.UTC),
		"or try again at Mar 5th, 2027 3:45 PM.":                                       time.Date(2027, 3, 5, 15, 46, 0, 0, time.Local),
		"Try again at 11:05 AM.":                                                       time.Date(2027, 3, 4, 11, 6, 0, 0, time.Local),
		"Please try again in 1m2.5s. Visit":                                            now.Add(62500 * time.Millisecond),
		"You will regain access on 2031-04-01 at 00:00 UTC.":                           {},
		"Your limit will reset at 2027-13-45 99:00:00":                                 {},
		"Try again at 9:00 AM.":                                                        {},
		"It resets on Tuesday.":                                                        {},
	} {
		if got := ResetIn(message, now); !got.Equal(want) {
			t.Errorf("%q gives %v, want %v", message, got, want)
		}
	}
}

func FuzzResetIn(f *testing.F) {
	f.Add("try again in 20s")
	f.Add("limit will reset at 2027-03-06 08:00:01")
	f.Add("try again at Mar 5th, 2027 3:45 PM")
	now := time.Date(2027, 3, 4, 10, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, message string) {
		if at := ResetIn(message, now); !at.IsZero() && (!at.After(now) || at.Sub(now) > LongestWait) {
			t.Errorf("%q gives %v", message, at)
		}
	})
}
