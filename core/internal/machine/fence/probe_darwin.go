package fence

import "os"

// SeatbeltProgram applies a Seatbelt profile and starts a command.
const SeatbeltProgram = "/usr/bin/sandbox-exec"

// Probe returns this machine's means.
func Probe() Means {
	if _, err := os.Stat(SeatbeltProgram); err != nil {
		return Means{Fix: "this macOS lacks " + SeatbeltProgram + "; run with --no-fence"}
	}
	return Means{Seatbelt: true}
}
