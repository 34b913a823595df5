package when

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func zone(t testing.TB, name string) *time.Location {
	t.Helper()
	loaded, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func TestSpellings(t *testing.T) {
	now := time.Date(2030, 1, 2, 14, 30, 10, 0, zone(t, "Europe/Berlin")) // a Wednesday
	for want, spellings := range map[string][]string{
		"01-02 23:00:00": {"23:00", "11pm", " 11  PM ", "11:00 p.m.", "23.00", "at 23:00", "today 23:00", "Wed 11pm", "22:00Z", "22:00 UTC", "2030-01-02T17:00:00-05:00"},
		"01-02 14:30:11": {"14:30:11", "+1s"},
		"01-02 16:00:10": {"+90m", "in 1h30m"},
		"01-03 00:00:00": {"midnight", "12am", "0:00"},
		"01-03 06:30:00": {"6:30", "06:30", "6:30am", "tomorrow 6:30", "Tomorrow at 6.30am", "6:30 tomorrow", "thursday, 06:30", "2030-01-03 06:30"},
		"01-03 12:00:00": {"noon", "12pm", "tomorrow noon"},
		"01-03 14:30:00": {"14:30"},
		"01-09 09:00:00": {"wednesday 9am"},
	} {
		for _, text := range spellings {
			at, err := Parse(text, now)
			if got := at.In(now.Location()).Format("01-02 15:04:05"); err != nil || got != want {
				t.Errorf("%q is %s (%v), want %s", text, got, err, want)
			}
		}
	}
	for want, spellings := range map[string][]string{
		"several things":   {"9", "23", "tomorrow 9"},
		"start or its end": {"tomorrow midnight"},
		"has passed":       {"today 9:00", "2029-12-31 23:00", "+0s"},
		"no clock":         {"24:00", "9:60", "13pm", "0am"},
		"no unit":          {"+90", "in 1:30"},
		"32 days":          {"2031-01-02 23:00"},
		"not a time":       {" ", "2h", "2300", "tomorrow", "2030-01-03", "01/03 09:00", "2030-02-30 09:00", "23:00 EST", "noon pm", "t 9:00", "today 9pm tomorrow"},
	} {
		for _, text := range spellings {
			if at, err := Parse(text, now); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q is %v (%v), want an error with %q", text, at, err, want)
			}
		}
	}
}

func TestClocksChange(t *testing.T) {
	berlin := zone(t, "Europe/Berlin")
	spring, autumn := time.Date(2030, 3, 30, 22, 0, 0, 0, berlin), time.Date(2030, 10, 26, 22, 0, 0, 0, berlin)
	if _, err := Parse("02:30", spring); err == nil || !strings.Contains(err.Error(), "skip") {
		t.Errorf("a time that is skipped: %v", err)
	}
	if _, err := Parse("02:30", autumn); err == nil || !strings.Contains(err.Error(), "2030-10-27T02:30:00+02:00 or 2030-10-27T02:30:00+01:00") {
		t.Errorf("a time that comes twice: %v", err)
	}
	for now, want := range map[time.Time]time.Duration{spring: 7 * time.Hour, autumn: 9 * time.Hour} {
		if at, err := Parse("06:00", now); err != nil || at.Sub(now) != want {
			t.Errorf("06:00 is %v after %v (%v), want %v", at.Sub(now), now, err, want)
		}
	}
}

// Any moment of the coming hours is found again from its time of day.
func TestATimeOfDayIsTheNext(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{"America/Santiago", "Australia/Lord_Howe", "Europe/London", "Pacific/Kiritimati"} {
		year := time.Date(2030, 1, 1, 0, 0, 0, 0, zone(t, name))
		for range 300 {
			now := year.Add(time.Duration(random.IntN(365*24*60)) * time.Minute)
			want := now.Add(time.Duration(1+random.IntN(22*60)) * time.Minute)
			text := want.Format([]string{"15:04", "3:04pm", "3:04 PM", "15.04"}[random.IntN(4)])
			at, err := Parse(text, now)
			if err != nil && strings.Contains(err.Error(), "twice") {
				continue
			}
			if err != nil || !at.Equal(want) {
				t.Fatalf("%q at %v is %v (%v), want %v", text, now, at, err, want)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range []string{"23:00", "mon at 9.30 p.m.", "+2h", "2030-01-03T06:30:00+05:30"} {
		f.Add(text)
	}
	now := time.Date(2030, 1, 2, 14, 30, 10, 0, time.UTC)
	f.Fuzz(func(t *testing.T, text string) {
		if at, err := Parse(text, now); err == nil && (!at.After(now) || at.Sub(now) > furthest) {
			t.Errorf("%q is %v", text, at)
		}
	})
}
