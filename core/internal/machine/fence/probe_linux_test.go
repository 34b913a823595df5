package fence

import (
	"strings"
	"syscall"
	"testing"
)

func TestTheFixForNamespaces(t *testing.T) {
	for _, test := range []struct{ knob, value, want, never string }{
		{"kernel.apparmor_restrict_unprivileged_userns", "1", "doctor --apparmor | sudo tee /etc/apparmor.d/hmz", "sysctl"},
		{"kernel.apparmor_restrict_unprivileged_userns", "0", "Docker", "--apparmor |"},
		{"user.max_user_namespaces", "0", "sudo sysctl user.max_user_namespaces=15000", "apparmor"},
	} {
		got := allowNamespaces(syscall.EPERM, func(knob string) string { return map[string]string{test.knob: test.value}[knob] })
		if !strings.Contains(got, test.want) || strings.Contains(got, test.never) {
			t.Errorf("%s=%s: got %q, want %q and no %q", test.knob, test.value, got, test.want, test.never)
		}
	}
}
