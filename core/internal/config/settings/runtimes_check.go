package settings

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/secret"
)

const (
	maxPort = 65535
	// MaxNamePrefix leaves room for -<hex8> in the 63 characters of a service's name.
	MaxNamePrefix = 54
)

// checkKey judges the value that was just read for key.
func (r *Runtime) checkKey(key string) error {
	var text string
	if field, ok := r.field(key).(*string); ok {
		text = *field
	}
	switch key {
	case "workdir", "identity_file", "config", "tls_dir":
		if key == "workdir" && (text == "~" || strings.HasPrefix(text, "~/")) {
			r.Workdir = "/~/" + strings.TrimPrefix(text[1:], "/")
		}
		return unless(text[0] == '/' || strings.HasPrefix(text+"/", "~/"), "write a whole path, beginning with / or ~/")
	case "host", "alias":
		return unless(isHost(text), "write a host's name or address alone; the user and the port have their own keys")
	case "port":
		return unless(r.Port <= maxPort, "a port is at most %d", maxPort)
	case "options":
		return checkOptions(r.Options)
	case "made":
		return unless(text == "typed" || text == "imported" && r.Backend == SSH, "write typed, or for ssh imported")
	case "via":
		return unless(text == "srun" || text == "tcp", "write srun or tcp")
	case "fallback":
		return unless(every(r.Fallback, isReference), "write each as BACKEND:NAME, such as ssh:box")
	case "affinity":
		return unless(every(r.Affinity, func(entry string) bool {
			return isReference(entry) || slices.Contains([]string{"self", "native", "local"}, entry)
		}), "write each as self, local or BACKEND:NAME")
	case "constraints":
		return unless(every(r.Constraints, func(rule string) bool {
			return strings.Index(rule, "==") > 0 || strings.Index(rule, "!=") > 0
		}), "write each as a==b or a!=b")
	case "endpoint":
		return checkEndpoint(text)
	case "name_prefix":
		return unless(paths.IsName(text) && len(text) <= MaxNamePrefix, "use at most %d letters, digits and ._-", MaxNamePrefix)
	case "container":
		return unless(paths.IsName(text), "write a container's name or id")
	case "image":
		return unless(text[0] != '-' && !strings.ContainsAny(text, " \t\n"), "write an image's name, such as debian:12")
	case "memory":
		return unless(r.Memory == 0 || r.Memory >= 1<<20, "a bare number is in bytes; write a size such as 16G")
	case "gpus":
		return unless(len(slices.Compact(slices.Sorted(slices.Values(r.GPUs)))) == len(r.GPUs) && !slices.Contains(r.GPUs, "all"),
			"list each GPU's id once, such as [0, 1]")
	case "run_args", "exec_wrapper":
		return unless(!slices.ContainsFunc(slices.Concat(r.RunArgs, r.ExecWrapper), secret.LooksLikeKey),
			"a key is never written in a command; pass it under env, as {secret: NAME}")
	}
	return nil
}

func (r *Runtime) checkTogether() error {
	ownContainer := r.Image+r.OCIRuntime+r.NamePrefix != "" || len(r.RunArgs)+len(r.GPUs)+r.Most > 0 || r.CPUs > 0 || r.Memory+r.GPUMemory > 0
	switch {
	case r.Backend == SSH && r.Host == "" && r.Alias == "":
		return errors.New("give host, or alias for a Host of your ssh config")
	case r.TLSDir != "" && !strings.HasPrefix(r.Endpoint, "tcp://"):
		return errors.New("tls_dir goes only with an endpoint tcp://HOST:PORT")
	case r.Container != "" && ownContainer:
		return fmt.Errorf("a borrowed container takes none of: %s", strings.ReplaceAll(ownContainerKeys, " ", ", "))
	case slices.Contains(r.Fallback, r.Backend+":"+r.Name):
		return errors.New("a runtime cannot be its own fallback")
	}
	return nil
}

func checkOptions(options map[string]string) error {
	own := map[string]string{"hostname": "host", "user": "user", "port": "port", "identityfile": "identity_file", "proxyjump": "proxy_jump"}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if key := own[strings.ToLower(name)]; key != "" {
			return fmt.Errorf("%s has its own key; write %s", name, key)
		}
		if !paths.IsName(name) || options[name] == "" || strings.ContainsAny(options[name], "\r\n") {
			return fmt.Errorf("%.80q: write an ssh option's name, and its value on one line", name)
		}
	}
	return nil
}

func checkEndpoint(endpoint string) error {
	scheme, rest, _ := strings.Cut(endpoint, ":")
	address, isURL := strings.CutPrefix(rest, "//")
	_, port, _ := net.SplitHostPort(address)
	if scheme == "ssh" && isURL {
		_, err := Destination(address)
		return err
	}
	return unless(endpoint == "local" || scheme == "unix" && strings.HasPrefix(rest, "///") || scheme == "tcp" && isURL && port != "" ||
		(scheme == "ssh" || scheme == "context") && paths.IsName(rest),
		"write local, unix:///PATH, tcp://HOST:PORT, ssh://USER@HOST:PORT, ssh:RUNTIME or context:NAME")
}

func isReference(entry string) bool {
	backend, name, _ := strings.Cut(entry, ":")
	return checkBackend(backend) == nil && paths.IsName(name)
}

func every(items []string, sound func(string) bool) bool {
	return !slices.ContainsFunc(items, func(item string) bool { return !sound(item) })
}

func unless(sound bool, format string, args ...any) error {
	if sound {
		return nil
	}
	return fmt.Errorf(format, args...)
}
