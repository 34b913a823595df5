//go:build !linux && !darwin

package fence

// Probe returns this machine's means.
func Probe() Means { return Means{Fix: "use Linux, or run with --no-fence"} }
