package effect

import "hmz.local/core/internal/agent/quota"

// Quota reads what is known of the subscriptions that a role may spend.
type Quota struct {
	Role string `json:"role"`

	Result []Headroom `json:"-"`
}

// A Headroom is what is left at one of a role's places.
type Headroom struct {
	Account  string         `json:"account"` // cli@name
	Model    string         `json:"model"`
	Headroom float64        `json:"headroom"` // the share that is left of the fullest window
	Windows  []quota.Window `json:"windows"`
	Age      float64        `json:"age"` // in seconds
}

// Op implements [Effect].
func (*Quota) Op() string { return "quota" }
