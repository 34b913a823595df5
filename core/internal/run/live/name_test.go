package live

import "testing"

func TestUserName(t *testing.T) {
	t.Setenv("LOGNAME", "login")
	for value, want := range map[string]string{"": "login", "Night Shift": "Night Shift"} {
		if t.Setenv("HUMANIZE_NAME", value); userName() != want {
			t.Errorf("HUMANIZE_NAME=%q gives %q, want %q", value, userName(), want)
		}
	}
}
