package settings

import (
	"cmp"
	"net"
	"strconv"
)

// A RuntimeView is a runtime as `hmz runtime list` gives it, with no variable's value.
type RuntimeView struct {
	Backend  string   `json:"backend"`
	Name     string   `json:"name"`
	Where    string   `json:"where"`
	Workdir  string   `json:"workdir"`
	Image    string   `json:"image"`
	CPUs     float64  `json:"cpus"`
	Memory   int64    `json:"memory"`
	GPUs     []string `json:"gpus"`
	Max      int      `json:"max"`
	Fallback []string `json:"fallback"`
	Made     string   `json:"made"`
}

// View returns what may be shown of the runtime.
func (r Runtime) View() RuntimeView {
	where := cmp.Or(r.Alias, r.Host, r.Endpoint, r.Partition, "local")
	if r.Port != 0 {
		where = net.JoinHostPort(where, strconv.Itoa(r.Port))
	}
	if inside := cmp.Or(r.User, r.Container); inside != "" {
		where = inside + "@" + where
	}
	return RuntimeView{
		Backend: r.Backend, Name: r.Name, Where: where, Workdir: r.Workdir, Image: r.Image, CPUs: r.CPUs, Memory: r.Memory,
		GPUs: append([]string{}, r.GPUs...), Max: r.Most, Fallback: append([]string{}, r.Fallback...), Made: cmp.Or(r.Made, "typed"),
	}
}
