package progress

// Colour reports whether to write colours to a stream, by the first of these
// that applies: NO_COLOR, TERM=dumb, FORCE_COLOR, and whether it is a terminal.
func Colour(getenv func(string) string, terminal bool) bool {
	if getenv("NO_COLOR") != "" || getenv("TERM") == "dumb" {
		return false
	}
	force := getenv("FORCE_COLOR")
	return terminal || force != "" && force != "0"
}

// A tint is the parameter of a "select graphic rendition" sequence. Only the
// terminal's own palette is used, so its theme holds.
type tint string

const (
	plain  tint = ""
	bold   tint = "1"
	dim    tint = "2"
	red    tint = "31"
	green  tint = "32"
	yellow tint = "33"
	cyan   tint = "36"
)

func (t tint) paint(text string) string {
	if t == plain {
		return text
	}
	return "\x1b[" + string(t) + "m" + text + "\x1b[0m"
}
