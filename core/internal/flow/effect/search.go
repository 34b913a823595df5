package effect

// Glob lists the paths under an environment's root that match a pattern, sorted.
type Glob struct {
	Env     Env    `json:"env"`
	Pattern string `json:"pattern"`

	Result []Bytes `json:"-"`
}

// Op implements [Effect].
func (*Glob) Op() string { return "glob" }

// Exists asks whether there is a file or a folder at a path under an environment's root.
type Exists struct {
	Env  Env    `json:"env"`
	Path string `json:"path"`

	Result bool `json:"-"`
}

// Op implements [Effect].
func (*Exists) Op() string { return "exists" }
