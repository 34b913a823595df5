package interp

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
)

// declareEnv is env(GRANT, cpus=, memory=, gpus=, image=, pool=, optional=).
func declareEnv(c call) (starlark.Value, error) {
	var role decl.EnvRole
	var err error
	role.Grant, err = unpackGrant(c, "cpus??", &role.Needs.CPUs, "memory??", (*size)(&role.Needs.Memory), "gpus??", &role.Needs.GPUs,
		"image??", &role.Needs.Image, "pool?", &role.Pool, "optional?", &role.Optional)
	if err == nil && min(role.Needs.CPUs, role.Needs.GPUs) < 0 {
		err = c.errorf("cpus= and gpus= cannot be negative")
	}
	return &declared[decl.EnvRole]{role}, err
}

func (f *Flow) setEnvs(workspace decl.EnvRole, envs dictOf[*declared[decl.EnvRole]]) error {
	var faults []error
	f.Workspace, f.WorkspaceNeeds = workspace.Grant, workspace.Needs
	if workspace.Optional || workspace.Pool || workspace.Needs.Image != "" {
		faults = append(faults, errors.New("the workspace is always the folder that the run starts in; optional=, pool= and image= belong in envs="))
	}
	for _, entry := range envs {
		role := entry.value.spec
		role.Name = entry.name
		f.Envs = append(f.Envs, role)
		faults = append(faults, checkAttrName("role", role.Name))
		if effect.Env(role.Name) == effect.Workspace {
			faults = append(faults, errors.New(`envs: "workspace" is reserved; declare it with workspace = env(...)`))
		}
	}
	return errors.Join(faults...)
}

// size unpacks a number of bytes, or a string such as "16G". Every unit is a
// power of 1024, as for docker and Slurm.
type size int64

func (s *size) Unpack(v starlark.Value) error {
	text := strings.ToLower(strings.TrimSpace(plain(v)))
	number := strings.TrimRight(text, "kmgtib")
	power, known := map[string]int{
		"": 0, "b": 0, "k": 1, "kb": 1, "kib": 1, "m": 2, "mb": 2, "mib": 2, "g": 3, "gb": 3, "gib": 3, "t": 4, "tb": 4, "tib": 4,
	}[text[len(number):]]
	count, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	bytes := math.Ceil(math.Ldexp(count, 10*power))
	if fits := known && err == nil && bytes >= 0 && bytes < math.MaxInt64; !fits {
		return fmt.Errorf(`got %.80s, want bytes or a string such as "16G"`, v)
	}
	if bytes > 0 && bytes < 1<<20 {
		return fmt.Errorf(`%.80s is less than 1 MiB; give a unit, as in "16G"`, v)
	}
	*s = size(bytes)
	return nil
}
