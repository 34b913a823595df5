// Package crash reports hmz's own faults to a Sentry server, if the user has
// agreed and there is one. A report is built from a few known facts; no message
// or other free text is ever copied into it. docs/reference/upkeep.md lists them.
//
// A panic is reported with its class and up to 100 frames. A run that ends as adapter, lost,
// sandboxed or storage is reported with that word, and its adapters' names and versions.
// Consent is read again just before each report, and unreadable settings mean no.
//
// A separate process, "hmz internal report", does the sending, so that it outlives a crash
// and no run waits for the server. It tries once, for 10 s, follows no redirect and stores
// nothing. It obeys the proxy variables, SSL_CERT_FILE and SSL_CERT_DIR. A Go program that
// embeds hmz reports nothing.
package crash

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/getsentry/sentry-go"

	"hmz.local/core/internal/config/settings"
)

// dsn is set by the linker: -X hmz.local/core/internal/self/crash.dsn=URL.
var dsn string

// What a person is told wherever they are asked.
const (
	Sent = "Sent: the kind of fault; for a panic, the names, files and lines of the functions on the stack; " +
		"for a failed run, its adapters' names and versions; the time; the versions of hmz and Go, the system and the processor."
	Withheld = "Never sent: error messages, what you type, what agents say, paths, flows, models, accounts, variables, keys, or the name of you or your machine."
)

// A Status says whether reports are sent, and why.
type Status struct {
	Server   string // the DSN's host; "" if there is none
	Setting  *bool  // enable_sentry; nil until it is answered
	Override *bool  // HUMANIZE_SENTRY; nil unless it answers
	Fault    string // what is wrong with either setting

	dsn string
}

// Current reads the settings afresh. Any fault in them means no reports.
func Current() Status {
	user, err := settings.Load()
	if err != nil {
		return Status{Fault: err.Error()}
	}
	return StatusOf(user)
}

// StatusOf is [Current] for settings that are loaded already.
func StatusOf(user *settings.Settings) (s Status) {
	switch value := strings.ToLower(strings.TrimSpace(os.Getenv("HUMANIZE_SENTRY"))); value {
	case "on", "1", "true", "yes":
		s.Override = new(true)
	case "off", "0", "false", "no":
		s.Override = new(false)
	}
	consent, own, err := user.Reports()
	if err != nil {
		s.Fault = err.Error()
		return s
	}
	s.Setting = consent
	if s.dsn = cmp.Or(own, dsn); s.dsn == "" {
		return s
	}
	if parsed, err := sentry.NewDsn(s.dsn); err != nil { // the error is not shown, since it may quote the key
		s.Fault = "sentry_dsn is not of the form https://KEY@HOST/PROJECT; mend it in the settings"
	} else {
		s.Server = parsed.GetHost()
	}
	return s
}

// Answer writes the setting, which holds for this process at once.
func Answer(consent bool) error {
	err := settings.SetReports(consent)
	if ownProcess.Load() {
		Watch()
	}
	return err
}

// On reports whether a fault would be sent.
func (s Status) On() bool {
	answer := cmp.Or(s.Override, s.Setting)
	return s.Server != "" && answer != nil && *answer
}

// Unasked reports whether there is a server and no answer yet.
func (s Status) Unasked() bool { return s.Server != "" && s.Override == nil && s.Setting == nil }

// String is a sentence for a person.
func (s Status) String() string {
	var why string
	if s.Override != nil {
		why = ", as HUMANIZE_SENTRY overrides the setting"
	}
	switch {
	case s.Fault != "":
		return "No reports are sent: " + s.Fault
	case s.Server == "":
		return "No reports are sent: this build has no server for them, and the settings have no sentry_dsn."
	case s.On():
		return fmt.Sprintf("Reports are sent to %s%s.", s.Server, why)
	}
	return fmt.Sprintf("No reports are sent%s. They would go to %s.", why, s.Server)
}
