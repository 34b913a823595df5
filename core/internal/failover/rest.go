package failover

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"hmz.local/core/internal/paths"
	"hmz.local/sdk/plugin/failure"
)

// A Payer is what meets a limit: an account, while it has one key.
type Payer struct {
	CLI, Account string
	Key          string // a fingerprint, since a key from the shell changes unannounced
}

// restFile is named for the account, whose limit covers all its models, and for
// hmz's home, since another may have an account of the same name.
func restFile(payer Payer) (string, error) {
	dir, err := paths.Machine()
	home, homeErr := paths.Home()
	name := fmt.Sprintf("%s@%s-%.4x", payer.CLI, cmp.Or(payer.Account, "local"), sha256.Sum256([]byte(home)))
	return filepath.Join(dir, "resting", url.PathEscape(name)), cmp.Or(err, homeErr)
}

// Rest tells every run on this machine to leave a payer alone until
// then. It only spares the server, so its own faults are ignored.
func Rest(payer Payer, until time.Time) {
	path, err := restFile(payer)
	if err == nil && until.After(restingUntil(payer)) && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		_ = renameio.WriteFile(path, []byte(until.Format(time.RFC3339Nano)+" "+payer.Key), 0o600, renameio.WithTempDir(filepath.Dir(path)))
	}
}

// Wake ends an account's rest, as when it signs in anew.
func Wake(cli, account string) {
	if path, err := restFile(Payer{CLI: cli, Account: account}); err == nil {
		_ = os.Remove(path) // mostly it is not there
	}
}

// Resting returns when a payer's rest ends, or the zero time if it is free.
func Resting(payer Payer) time.Time {
	if until := restingUntil(payer); until.After(time.Now()) {
		return until
	}
	return time.Time{}
}

func restingUntil(payer Payer) (until time.Time) {
	if path, err := restFile(payer); err == nil {
		text, _ := os.ReadFile(path)
		if stamp, key, _ := strings.Cut(string(text), " "); key == payer.Key {
			_ = until.UnmarshalText([]byte(stamp)) // no file is no rest
		}
	}
	return until
}

// AnyFree reports whether one of the payers is not resting.
func AnyFree(payers []Payer) bool {
	return slices.ContainsFunc(payers, func(payer Payer) bool { return Resting(payer).IsZero() })
}

// IsLimit reports whether a failure of that kind lifts with time, so that its payer should rest.
func IsLimit(kind failure.Kind) bool { return kind == failure.Throttled || kind == failure.Spent }
