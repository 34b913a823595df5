package starlib

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/ncruces/go-strftime"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
)

// dateFunctions turn seconds since 1970, which now() gives, into text and back. They know no named
// time zone, since its rules may differ on the machine or on the day of a resume.
func dateFunctions() map[string]function {
	return map[string]function{"format": formatDate, "parse": parseDate, "parts": dateParts}
}

// A moment unpacks seconds since 1970, to the microsecond.
type moment struct{ time.Time }

func (m *moment) Unpack(v starlark.Value) error {
	const year1, year10000 = -62_135_596_800, 253_402_300_800
	seconds, ok := starlark.AsFloat(v)
	if !ok || math.IsNaN(seconds) || seconds < year1 || seconds >= year10000 {
		return fmt.Errorf("got %.40s, want seconds since 1970 as now() gives them, within the years 1 to 9999", v)
	}
	whole := math.Floor(seconds)
	m.Time = time.Unix(int64(whole), int64(math.Round((seconds-whole)*1e6))*1000)
	return nil
}

// An offset unpacks a distance from UTC, such as "+02:00". It holds seconds.
type offset int

func (o *offset) Unpack(v starlark.Value) error {
	text, _ := starlark.AsString(v)
	parsed, err := time.Parse("Z07:00", text)
	if err != nil {
		return fmt.Errorf(`got %.40s, want a distance from UTC such as "+02:00"`, v)
	}
	_, seconds := parsed.Zone()
	*o = offset(seconds)
	return nil
}

func (o offset) zone() *time.Location {
	if o == 0 {
		return time.UTC
	}
	return time.FixedZone("", int(o))
}

// A dateFormat unpacks a format as for strftime.
type dateFormat string

func (f *dateFormat) Unpack(v starlark.Value) error {
	const longest = 1024
	text, ok := starlark.AsString(v)
	if !ok || len(text) > longest || !strings.Contains(text, "%") {
		return fmt.Errorf(`got %.40s, want a format such as "%%Y-%%m-%%d %%H:%%M", of %d bytes at most`, v, longest)
	}
	*f = dateFormat(text)
	return nil
}

// formatDate is format(seconds, format = None, offset = "Z"). The default format is that of RFC 3339.
func formatDate(c call) (starlark.Value, error) {
	var at moment
	var format dateFormat
	var east offset
	if err := c.unpack("seconds", &at, "format??", &format, "offset??", &east); err != nil {
		return nil, err
	}
	local := at.In(east.zone())
	if format == "" {
		return starlark.String(local.Format(time.RFC3339)), nil
	}
	return starlark.String(strftime.Format(string(format), local)), nil
}

// parseDate is parse(text, format = None). A time with no offset is in UTC.
func parseDate(c call) (starlark.Value, error) {
	var text string
	var format dateFormat
	if err := c.unpack("text", &text, "format??", &format); err != nil {
		return nil, err
	}
	at, err := format.parse(strings.TrimSpace(text))
	if err != nil {
		return nil, c.errorf("%.300w", err)
	}
	return starlark.Float(float64(at.Unix()) + float64(at.Nanosecond())/1e9), nil
}

func (f dateFormat) parse(text string) (time.Time, error) {
	if f == "" {
		return parseISO(text)
	}
	// Go takes the name of a zone for the local one if it can, and otherwise for UTC.
	if layout, _ := strftime.Layout(strings.NewReplacer("%f", "", "%L", "", "%N", "").Replace(string(f))); strings.Contains(layout, "MST") {
		return time.Time{}, fmt.Errorf("%q asks for the name of a time zone, which may mean several; use %%z", string(f))
	}
	at, err := strftime.Parse(string(f), text)
	if _, misfit := err.(*time.ParseError); misfit { //nolint:errorlint // it is not wrapped
		return at, fmt.Errorf("%.80q is no date of the form %q", text, string(f))
	}
	return at, err
}

// parseISO reads the usual forms of ISO 8601, and what git prints for --date=iso.
func parseISO(text string) (time.Time, error) {
	for _, clock := range []string{"T15:04:05", " 15:04:05", "T15:04", " 15:04", ""} {
		for _, zone := range []string{"Z07:00", "", "Z0700", " Z0700", " Z07:00"} {
			if at, err := time.Parse(time.DateOnly+clock+zone, text); err == nil {
				return at, nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("%.80q is no date such as 2030-01-31 or 2030-01-31T09:30:00Z; give its format", text)
}

// dateParts is parts(seconds, offset = "Z").
func dateParts(c call) (starlark.Value, error) {
	var at moment
	var east offset
	if err := c.unpack("seconds", &at, "offset??", &east); err != nil {
		return nil, err
	}
	local := at.In(east.zone())
	return starlarkstruct.FromStringDict(starlark.String("date"), starlark.StringDict{
		"year":    starlark.MakeInt(local.Year()),
		"month":   starlark.MakeInt(int(local.Month())),
		"day":     starlark.MakeInt(local.Day()),
		"hour":    starlark.MakeInt(local.Hour()),
		"minute":  starlark.MakeInt(local.Minute()),
		"second":  starlark.MakeInt(local.Second()),
		"weekday": starlark.MakeInt((int(local.Weekday()) + 6) % 7), // Monday is 0, as in Python
	}), nil
}
