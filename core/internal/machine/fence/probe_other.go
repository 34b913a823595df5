//go:build !linux && !darwin

package fence

// Probe returns this machine's features.
func Probe() Features { return Features{Fix: "use Linux, or run with --no-fence"} }
