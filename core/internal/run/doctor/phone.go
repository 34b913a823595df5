package doctor

import (
	"os"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/run/phone"
)

// phoneOf says whether runs can be sent to the user's phone. It asks no server.
func phoneOf(user *settings.Settings) []Finding {
	if user.Phone == nil {
		return []Finding{{"tools", "phone", OK, "none; `hmz phone setup` sends questions, limits and ends to one"}}
	}
	server, err := phone.Open(user.Phone, settings.Environ(os.Environ()))
	if err != nil {
		return []Finding{{"tools", "phone", Note, "no run can reach it: " + err.Error()}}
	}
	return []Finding{{"tools", "phone", OK, "through " + server.URL + "; `hmz phone test` sends a message"}}
}
