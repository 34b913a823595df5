package backend

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"hmz.local/core/internal/config/bytesize"
	"hmz.local/core/internal/config/settings"
)

const (
	labelUser     = "humanize"
	labelProvider = "humanize.provider"
	labelRole     = "humanize.role"
	labelHost     = "humanize.host"
	labelPID      = "humanize.pid"
	labelCPUs     = "humanize.cpus"
	labelMemory   = "humanize.memory"
	labelGPUs     = "humanize.gpus"
	labelName     = "humanize.name"

	defaultImage = "python:3.12-slim"
	// maxNamePrefix leaves room for -<hex8> in the 63 characters of a service's name.
	maxNamePrefix = 54
)

// A request is a [Want] that an engine is meeting, with what has been decided for it so far.
type request struct {
	Want
	rt       settings.Runtime
	options  engineOptions // a copy, whose limits prepare may change
	name     string        // of the machine
	user     string        // the uid:gid that a container runs as
	gpus     []string      // the ids that lack picked
	readOnly []string      // folders of the workdir to mount read-only
	job      string        // Slurm's number for the machine

	submitted bool   // create was called, so the engine may have a machine to remove
	told      string // the last reason for waiting
	waitOver  func() // ends the wait that [Want.Waiting] was told of
}

func newRequest(rt settings.Runtime, options engineOptions, want Want) *request {
	req := &request{Want: want, rt: rt, options: options, user: fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid())}
	req.Image = cmp.Or(want.Image, options.image, defaultImage)
	// The name suits a Swarm service, which has the strictest rule: a DNS label that may also hold _.
	stem := strings.Map(func(c rune) rune {
		if c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c == '_' {
			return c
		}
		return '-'
	}, cmp.Or(options.namePrefix, "humanize-"+req.provider()+"-"+want.Role))
	var random [4]byte
	_, _ = rand.Read(random[:]) // it never fails
	req.name = fmt.Sprintf("%.*s-%x", maxNamePrefix, strings.TrimRight(stem, "-"), random)
	return req
}

func (req *request) provider() string { return cmp.Or(req.rt.Name, settings.DefaultProvider) }

// tell reports why the request waits, unless it has just done so.
func (req *request) tell(reason string) {
	if reason == req.told {
		return
	}
	req.told = reason
	text := req.rt.String() + ": " + reason
	if req.Tell != nil {
		req.Tell(text)
	}
	if req.Waiting != nil {
		req.endWait()
		req.waitOver = req.Waiting(text)
	}
}

func (req *request) endWait() {
	if req.waitOver != nil {
		req.waitOver()
		req.waitOver = nil
	}
}

func (req *request) labels() map[string]string {
	labels := map[string]string{labelCPUs: amount(req.CPUs), labelMemory: amount(req.Memory), labelGPUs: cmp.Or(strings.Join(req.gpus, ","), amount(req.GPUs))}
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
	labels[labelUser] = strconv.Itoa(os.Getuid())
	labels[labelProvider] = req.provider()
	labels[labelRole] = req.Role
	labels[labelHost], _ = os.Hostname()
	labels[labelPID] = strconv.Itoa(os.Getpid())
	return labels
}

func (req *request) labelArgs() (args []string) {
	labels := req.labels()
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		args = append(args, "--label="+name+"="+labels[name])
	}
	return args
}

// ceiling returns a container's limits: what was asked for, or else all that the runtime has.
func (req *request) ceiling() (cpus float64, memory int64) {
	return cmp.Or(float64(req.CPUs), req.options.cpus), cmp.Or(req.Memory, req.options.memory)
}

// lack says why the request does not fit beside the held machines. If it fits,
// lack picks its GPUs and returns "".
func (req *request) lack(held []allocation) string {
	count := 0
	cpus, memory := req.options.cpus, req.options.memory
	gpus := slices.Clone(req.options.gpus)
	for _, h := range held {
		// Two runtimes may list the same GPU, so one that is taken under any name is not free.
		gpus = slices.DeleteFunc(gpus, func(id string) bool { return slices.Contains(strings.Split(h.labels[labelGPUs], ","), id) })
		if h.labels[labelProvider] == req.provider() {
			heldCPUs, _ := strconv.ParseFloat(h.labels[labelCPUs], 64)
			heldMemory, _ := strconv.ParseInt(h.labels[labelMemory], 10, 64)
			count++
			cpus = max(0, cpus-heldCPUs)
			memory = max(0, memory-heldMemory)
		}
	}
	switch {
	case req.options.most > 0 && count >= req.options.most:
		return fmt.Sprintf("it holds %d at once, and is full", req.options.most)
	case req.options.cpus > 0 && float64(req.CPUs) > cpus:
		return fmt.Sprintf("CPUs: %d needed, %g of %g free", req.CPUs, cpus, req.options.cpus)
	case req.options.memory > 0 && req.Memory > memory:
		return fmt.Sprintf("memory: %s needed, %s of %s free", bytesize.Format(req.Memory), bytesize.Format(memory), bytesize.Format(req.options.memory))
	case len(req.options.gpus) > 0 && req.GPUs > len(gpus):
		return fmt.Sprintf("GPUs: %d needed, %d of %d free", req.GPUs, len(gpus), len(req.options.gpus))
	}
	req.gpus = gpus[:min(req.GPUs, len(gpus))]
	return ""
}

// amount formats a number without an exponent. It returns "" for 0, so that [option] leaves the flag out.
func amount[N int | int64 | float64](n N) string {
	if n <= 0 {
		return ""
	}
	return strconv.FormatFloat(float64(n), 'f', -1, 64)
}

// mebibytes formats a size in whole mebibytes, rounded up, or returns "" for 0.
func mebibytes(bytes int64) string {
	if bytes <= 0 {
		return ""
	}
	return amount((bytes+1<<20-1)>>20) + "M"
}
