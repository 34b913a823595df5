package settings

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/paths"
)

// RuntimeKeys returns the keys that a backend's runtimes take.
func RuntimeKeys(backend string) []string {
	return strings.Fields("workdir fallback affinity made env " + map[string]string{
		SSH:            "host alias user port identity_file proxy_jump config options",
		Docker:         "endpoint tls_dir " + ownContainerKeys + " exec_user exec_env exec_wrapper container",
		Swarm:          "endpoint tls_dir image run_args name_prefix cpus memory gpu_resource constraints max_tasks nodes",
		Slurm:          "partition account qos time constraint via run_args cpus memory max_jobs max_wait python",
		AppleContainer: "image run_args cpus memory max_containers",
	}[backend])
}

// ownContainerKeys mean nothing for a container that is borrowed.
const ownContainerKeys = "image runtime run_args name_prefix cpus memory gpus gpu_memory max_containers"

// field returns where a key's value goes. Its type says how the value is read.
func (r *Runtime) field(key string) any {
	return map[string]any{
		"workdir": &r.Workdir, "fallback": &r.Fallback, "affinity": &r.Affinity, "made": &r.Made, "env": &r.Env,
		"host": &r.Host, "alias": &r.Alias, "user": &r.User, "port": &r.Port, "identity_file": &r.IdentityFile,
		"proxy_jump": &r.ProxyJump, "config": &r.Config, "options": &r.Options,
		"endpoint": &r.Endpoint, "tls_dir": &r.TLSDir, "image": &r.Image, "runtime": &r.OCIRuntime,
		"run_args": &r.RunArgs, "name_prefix": &r.NamePrefix,
		"cpus": &r.CPUs, "memory": &r.Memory, "gpus": &r.GPUs, "gpu_memory": &r.GPUMemory,
		"max_containers": &r.Most, "max_tasks": &r.Most, "max_jobs": &r.Most,
		"exec_user": &r.ExecUser, "exec_env": &r.ExecEnv, "exec_wrapper": &r.ExecWrapper, "container": &r.Container,
		"gpu_resource": &r.GPUResource, "constraints": &r.Constraints, "nodes": &r.Nodes,
		"partition": &r.Partition, "account": &r.Account, "qos": &r.QOS, "time": &r.Time,
		"constraint": &r.Constraint, "via": &r.Via, "max_wait": &r.MaxWait, "python": new(string),
	}[key]
}

func (d *document) runtimes(node *yaml.Node) (all []Runtime, err error) {
	err = d.each(node, func(backend, named *yaml.Node) error {
		if err := checkBackend(backend.Value); err != nil {
			return d.errorf(backend, "%w", err)
		}
		return d.each(named, func(name, body *yaml.Node) error {
			r, err := d.runtime(backend.Value, name, body)
			all = append(all, r)
			return err
		})
	})
	return all, err
}

func (d *document) runtime(backend string, name, body *yaml.Node) (Runtime, error) {
	r := Runtime{Backend: backend, Name: name.Value}
	if !paths.IsName(r.Name) || r.Name == DefaultProvider && backend != SSH {
		return r, d.errorf(name, "%.80q cannot name a runtime; use letters, digits and ._-, and not %q", r.Name, DefaultProvider)
	}
	known := RuntimeKeys(backend)
	err := d.each(body, func(key, value *yaml.Node) error {
		if !slices.Contains(known, key.Value) {
			return d.misspelt(key, known...)
		}
		if isNull(value) || value.Kind == yaml.ScalarNode && value.Value == "" {
			return nil
		}
		if err := d.runtimeValue(&r, key.Value, value); err != nil {
			return err
		}
		if err := r.checkKey(key.Value); err != nil {
			return d.errorf(value, "%s: %w", key.Value, err)
		}
		return nil
	})
	if err != nil {
		return r, err
	}
	if err := r.checkTogether(); err != nil {
		return r, d.errorf(name, "%s: %w", r, err)
	}
	return r, nil
}

func (d *document) runtimeValue(r *Runtime, key string, node *yaml.Node) (err error) {
	switch into := r.field(key).(type) {
	case *string:
		*into, err = d.word(node)
	case *Variables:
		*into, err = d.variables("runtimes."+r.Backend+"."+r.Name+"."+key, node)
	case *map[string]string:
		*into = map[string]string{}
		err = d.each(node, func(key, value *yaml.Node) (err error) {
			(*into)[key.Value], err = d.word(value)
			return err
		})
	case *[]string:
		if key == "run_args" || key == "exec_wrapper" {
			*into, err = d.command(node)
		} else if *into, err = d.words(node); key == "gpus" {
			*into = strings.FieldsFunc(strings.Join(*into, ","), func(c rune) bool { return c == ',' || c == ' ' })
		}
	default:
		if err = setAmount(into, node.Value); err != nil {
			err = d.errorf(node, "%s: %w", key, err)
		}
	}
	return err
}

func setAmount(field any, text string) (err error) {
	switch into := field.(type) {
	case *int:
		if *into, err = strconv.Atoi(text); err != nil || *into < 0 {
			return errors.New("write a whole number from 0")
		}
	case *float64:
		if *into, err = strconv.ParseFloat(text, 64); err != nil || !(*into >= 0 && *into < 1e9) {
			return errors.New("write a number from 0")
		}
		return budget.CheckNumber(text)
	case *int64:
		*into, err = parseBytes(text)
	case *time.Duration:
		if text != "0" {
			*into, err = budget.ParseDuration(text)
		}
	}
	return err
}

// parseBytes reads bytes, or a size such as 512M, 16G or 1.5GiB, in powers of 1024.
func parseBytes(text string) (int64, error) {
	number := strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(strings.ReplaceAll(text, "_", "")), "B"), "I")
	scale := 1.0
	for i, unit := range []string{"K", "M", "G", "T"} {
		if rest, found := strings.CutSuffix(number, unit); found {
			number, scale = rest, math.Pow(1024, float64(i+1))
			break
		}
	}
	size, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if size *= scale; err != nil || !(size >= 0 && size < 1<<62) {
		return 0, fmt.Errorf("%.80q is no size; write bytes, or a size such as 512M or 16G", text)
	}
	return int64(size), budget.CheckNumber(text)
}
