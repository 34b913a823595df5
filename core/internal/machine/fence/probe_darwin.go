package fence

import "os"

// SeatbeltProgram applies a Seatbelt profile and starts a command.
const SeatbeltProgram = "/usr/bin/sandbox-exec"

// Probe returns this machine's features.
func Probe() Features {
	if _, err := os.Stat(SeatbeltProgram); err != nil {
		return Features{Fix: "this macOS lacks " + SeatbeltProgram + "; run with --no-fence"}
	}
	return Features{Seatbelt: true}
}

// hasNoLink is never sure on macOS.
func hasNoLink(string) bool { return false }
