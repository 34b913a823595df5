package backend

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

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
)

// An order is a Want on its way to being a lease.
type order struct {
	Want
	rt    settings.Runtime
	name  string
	user  string   // whom a container runs as
	gpus  []string // the ids that it was given
	fixed []string // folders of the workdir to mount read-only
	job   string   // Slurm's number for it

	placed   bool // the engine may know of it
	told     string
	waitOver func()
}

// A holding is a container, a service or a job with hmz's labels.
type holding struct {
	name   string
	labels map[string]string
	ended  bool
}

func newOrder(rt settings.Runtime, want Want) *order {
	o := &order{Want: want, rt: rt, user: fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid())}
	o.Image = cmp.Or(want.Image, rt.Image, defaultImage)
	// A service's name is the strictest: a DNS label that may also hold _.
	stem := strings.Map(func(c rune) rune {
		if c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c == '_' {
			return c
		}
		return '-'
	}, cmp.Or(rt.NamePrefix, "humanize-"+o.provider()+"-"+want.Role))
	var random [4]byte
	_, _ = rand.Read(random[:]) // it never fails
	o.name = fmt.Sprintf("%.*s-%x", settings.MaxNamePrefix, strings.TrimRight(stem, "-"), random)
	return o
}

func (o *order) provider() string { return cmp.Or(o.rt.Name, settings.DefaultProvider) }

func (o *order) tell(text string) {
	if text != o.told && o.Tell != nil {
		o.Tell(o.rt.String() + ": " + text)
	}
	if text != o.told && o.Waiting != nil {
		o.endWait()
		o.waitOver = o.Waiting(o.rt.String() + ": " + text)
	}
	o.told = text
}

func (o *order) endWait() {
	if o.waitOver != nil {
		o.waitOver()
		o.waitOver = nil
	}
}

func (o *order) labels() map[string]string {
	host, _ := os.Hostname()
	labels := map[string]string{
		labelUser: strconv.Itoa(os.Getuid()), labelProvider: o.provider(), labelRole: o.Role, labelHost: host, labelPID: strconv.Itoa(os.Getpid()),
	}
	for name, value := range map[string]string{
		labelCPUs: amount(o.CPUs), labelMemory: amount(o.Memory), labelGPUs: cmp.Or(strings.Join(o.gpus, ","), amount(o.GPUs)),
	} {
		if value != "" {
			labels[name] = value
		}
	}
	return labels
}

func (o *order) labelArgs() (args []string) {
	labels := o.labels()
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		args = append(args, "--label="+name+"="+labels[name])
	}
	return args
}

// ceiling returns a container's limits. One that asks for nothing may use all that the runtime has.
func (o *order) ceiling() (cpus float64, memory int64) {
	return cmp.Or(float64(o.CPUs), o.rt.CPUs), cmp.Or(o.Memory, o.rt.Memory)
}

// lack says why the order does not fit beside what is held, or "" if it does. It picks the GPUs.
func (o *order) lack(held []holding) string {
	count, cpus, memory, gpus := 0, o.rt.CPUs, o.rt.Memory, slices.Clone(o.rt.GPUs)
	for _, h := range held {
		// A GPU is the same one under whichever runtime's name it was taken.
		gpus = slices.DeleteFunc(gpus, func(id string) bool { return slices.Contains(strings.Split(h.labels[labelGPUs], ","), id) })
		if h.labels[labelProvider] == o.provider() {
			heldCPUs, _ := strconv.ParseFloat(h.labels[labelCPUs], 64)
			heldMemory, _ := strconv.ParseInt(h.labels[labelMemory], 10, 64)
			count, cpus, memory = count+1, max(0, cpus-heldCPUs), max(0, memory-heldMemory)
		}
	}
	switch {
	case o.rt.Most > 0 && count >= o.rt.Most:
		return fmt.Sprintf("it holds %d at once, and is full", o.rt.Most)
	case o.rt.CPUs > 0 && float64(o.CPUs) > cpus:
		return fmt.Sprintf("CPUs: %d needed, %g of %g free", o.CPUs, cpus, o.rt.CPUs)
	case o.rt.Memory > 0 && o.Memory > memory:
		return fmt.Sprintf("memory: %s needed, %s of %s free", Size(o.Memory), Size(memory), Size(o.rt.Memory))
	case len(o.rt.GPUs) > 0 && o.GPUs > len(gpus):
		return fmt.Sprintf("GPUs: %d needed, %d of %d free", o.GPUs, len(gpus), len(o.rt.GPUs))
	}
	o.gpus = gpus[:min(o.GPUs, len(gpus))]
	return ""
}

// looksOurs reports whether h has this user's id and this host's name. Its own name
// counts too, since an image committed from a container hands its labels on.
func (h holding) looksOurs() bool {
	host, _ := os.Hostname()
	suffix := h.name[strings.LastIndex(h.name, "-")+1:]
	return h.labels[labelUser] == strconv.Itoa(os.Getuid()) && h.labels[labelHost] == host &&
		len(suffix) == 8 && strings.Trim(suffix, "0123456789abcdef") == ""
}

// makerLooksDead reports whether no process here has the id of the hmz that made h.
func (h holding) makerLooksDead() bool {
	pid, err := strconv.Atoi(h.labels[labelPID])
	return err == nil && pid > 0 && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)
}

// amount writes a number in full, and 0 as "".
func amount[N int | int64 | float64](n N) string {
	if n <= 0 {
		return ""
	}
	return strconv.FormatFloat(float64(n), 'f', -1, 64)
}

// mebibytes rounds up, for the engines that count no finer.
func mebibytes(bytes int64) string {
	if bytes <= 0 {
		return ""
	}
	return amount((bytes+1<<20-1)>>20) + "M"
}

// Size writes bytes for a person, as the settings would read them.
func Size(bytes int64) string {
	if bytes < 1<<30 {
		return cmp.Or(mebibytes(bytes), "0")
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", float64(bytes)/(1<<30)), ".0") + "G"
}
