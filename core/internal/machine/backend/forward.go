package backend

import "hmz.local/core/internal/config/settings"

// Join is replaced by JoinJob and JoinAppleContainer.
func Join(backend, name string) (Lease, error) {
	if backend == Slurm {
		return JoinJob(name), nil
	}
	return JoinAppleContainer(name), nil
}

// withTargetKeys turns the settings.TargetKeys of a runtime into its backend's options.
func withTargetKeys(rt settings.Runtime) settings.Runtime {
	if rt.Container != "" {
		return BorrowedContainer(rt.Endpoint, rt.Container, rt.ExecUser)
	}
	if host, ok := rt.BackendOptions.(*sshHost); ok && rt.Options != nil {
		own := *host
		own.Config = rt.Config
		own.Options = rt.Options
		rt.BackendOptions = &own
	}
	return rt
}
