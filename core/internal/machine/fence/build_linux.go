package fence

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/machine/fence/fdlink"
	"hmz.local/core/internal/machine/fence/toolhome"
)

// An order tells a process which fence to build around its command.
type order struct {
	Policy    Policy
	Features  Features
	Env       [][]byte   // as bytes, since JSON would alter a string that is not UTF-8
	Dir       string     // as in [Launch]
	Views     []View     // their descriptors are sent with the order
	Sockets   []string   // the unix sockets to cover
	Listeners []Listener // as in [Launch]

	proxy string // the proxy's address, once an offline fence is up
}

// A report answers an order. The listeners' descriptors are sent with it.
type report struct {
	Fault     string
	Listeners []Listener
}

// A Builder is a process that waits to be told which fence to build around its command.
type Builder struct {
	cmd      *exec.Cmd
	link     *os.File
	features Features
	online   bool
}

// Start starts cmd, which must call [Enter] with the descriptor after its ExtraFiles.
// It needs no policy yet, so one can be made while the process starts.
func Start(cmd *exec.Cmd, features Features, online bool) (*Builder, error) {
	// The command's variables are sent with the order, so that one such as LD_PRELOAD cannot act before the fence is up.
	cmd.Env = []string{"GOMAXPROCS=1"} // it starts sooner with fewer threads
	if features.Namespaces {
		isolate(cmd.SysProcAttr, online)
	}
	near, far, err := fdlink.Pair()
	if err != nil {
		return nil, err
	}
	defer far.Close()
	cmd.ExtraFiles = append(cmd.ExtraFiles, far)
	if err = cmd.Start(); err == nil {
		return &Builder{cmd, near, features, online}, nil
	}
	near.Close()
	if absent(err) || errors.Is(err, unix.E2BIG) {
		return nil, err // a missing folder or too many arguments is not the fence's fault
	}
	return nil, Failed(err)
}

// Abandon ends the process, whose command has not run.
func (b *Builder) Abandon() {
	_ = b.cmd.Process.Kill()
	_ = b.cmd.Wait()
	b.link.Close()
}

// A Launch is what a command needs in its fence, beside the policy.
type Launch struct {
	Env       []string
	Dir       string // the working directory, as it is named outside the fence; "" is where the process started
	Views     []View
	Listeners []Listener // the sockets to open, if the fence is offline
}

// Build returns once the fence is up. If it fails, the process has ended. For an offline fence it
// returns the wanted listeners and the proxy's, which the caller closes.
func (b *Builder) Build(policy Policy, launch Launch) (listeners []Listener, err error) {
	if _, err := b.features.Gaps(policy); err != nil {
		b.Abandon()
		return nil, err
	}
	if listeners, err = b.order(policy, launch); err != nil {
		b.Abandon()
		return nil, Failed(err)
	}
	if policy.Annex == "" {
		b.link.Close()
	}
	return listeners, nil
}

// Annex returns the annex of a fence that has been built, and whose policy has one. The caller closes it.
func (b *Builder) Annex() *Annex { return &Annex{link: b.link} }

func (b *Builder) order(policy Policy, launch Launch) (_ []Listener, err error) {
	if policy.Online != b.online {
		return nil, errors.New("its process was started with another network")
	}
	given := order{Policy: policy, Features: b.features, Dir: launch.Dir, Views: launch.Views, Listeners: launch.Listeners}
	for _, variable := range launch.Env {
		given.Env = append(given.Env, []byte(variable))
	}
	if b.features.coversSockets(policy) {
		if given.Sockets, err = socketsOutside(policy); err != nil {
			return nil, err
		}
	}
	if b.features.Namespaces {
		given.Policy.Rules = policy.mountable()
	}
	return given.send(b.link)
}

// coversSockets reports whether the fence must put a mount on each unix socket outside it.
func (f Features) coversSockets(policy Policy) bool {
	return f.Namespaces && (f.abi(policy) < abiSockets || policy.readsInLayer())
}

// mountable returns the rules without the hardening of paths that do not exist, since nothing can be
// mounted on those. That drops most of the rules, and makes the order small.
func (p Policy) mountable() (kept []Rule) {
	var stat unix.Stat_t
	for _, rule := range p.Rules {
		if !rule.Hardening || !absent(unix.Lstat(p.Source(rule.Path), &stat)) {
			rule.Why = ""
			kept = append(kept, rule)
		}
	}
	return kept
}

func (o *order) send(link *os.File) ([]Listener, error) {
	var mounts []int
	for _, view := range o.Views {
		mounts = append(mounts, view.FD)
	}
	if err := fdlink.Send(link, o, mounts); err != nil {
		return nil, err
	}
	var answer report
	fds, err := fdlink.Receive(link, &answer)
	switch {
	case errors.Is(err, io.EOF):
		err = errors.New("its process ended early")
	case err != nil:
	case answer.Fault != "":
		err = errors.New(answer.Fault)
	case len(fds) != len(answer.Listeners):
		err = errors.New("too many files are open")
	}
	for i, fd := range fds {
		if err != nil {
			unix.Close(fd)
		} else {
			answer.Listeners[i].FD = fd
		}
	}
	return answer.Listeners, err
}

func (r report) send(link *os.File) error {
	var fds []int
	for _, listener := range r.Listeners {
		fds = append(fds, listener.FD)
		defer unix.Close(listener.FD)
	}
	return fdlink.Send(link, r, fds)
}

// Enter reads from the descriptor link the order that [Builder.Build] sends, builds that fence, and gives this process
// the command's variables. It confines only the calling thread, which must be locked, and whatever that thread starts.
// It also sends any error to Build.
func Enter(link int) error {
	var given order
	return given.enter(link, given.setVariables)
}

// mostEnvirons bounds the sets of variables that [EnterForMany] remembers.
const mostEnvirons = 8

// EnterForMany is [Enter] for a process that will start many of hmz's git commands. It sets no variable. Instead it
// returns [Policy.Environ] for this fence, to be called on the confined thread.
func EnterForMany(link int) (environ func(env []string) []string, err error) {
	var given order
	if err := given.enter(link, func() error { return nil }); err != nil {
		return nil, err
	}
	// Finding the homes of tools costs more than git does. They guard nothing and depend on none of git's variables,
	// so they are found again only when another variable differs.
	moved := map[string][]string{}
	return func(env []string) []string {
		isGits := func(variable string) bool { return strings.HasPrefix(variable, "GIT_") }
		others := slices.DeleteFunc(slices.Clone(env), isGits)
		key := strings.Join(others, "\x00")
		if moved[key] == nil {
			if len(moved) == mostEnvirons {
				clear(moved)
			}
			moved[key] = list(given.Policy.withScratch(toolhome.Parse(others)))
		}
		gits := slices.DeleteFunc(env, func(variable string) bool { return !isGits(variable) })
		return list(given.Policy.withSettings(toolhome.Parse(slices.Concat(moved[key], gits)), given.proxy))
	}, nil
}

// enter reads the order and builds its fence. It calls beforeConfining once the mounts are in place.
func (o *order) enter(link int, beforeConfining func() error) (err error) {
	file := os.NewFile(uintptr(link), "fence")
	defer func() {
		if err == nil && o.Policy.Annex != "" && o.Features.Namespaces {
			go serveAnnex(file)
		} else {
			file.Close()
		}
	}()
	mounts, err := fdlink.Receive(file, o)
	if err != nil {
		return err
	}
	if len(mounts) != len(o.Views) {
		return errors.New("too many files are open")
	}
	for i, fd := range mounts {
		o.Views[i].FD = fd
	}
	listeners, err := o.build(beforeConfining)
	if err != nil {
		_ = report{Fault: err.Error()}.send(file) // Build also fails if it gets no report
		return err
	}
	return report{Listeners: listeners}.send(file)
}

func (o *order) build(beforeConfining func() error) (listeners []Listener, err error) {
	// This process's other threads stay unconfined, so nothing in the fence may trace it or open its descriptors.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return nil, err
	}
	// A descriptor that hmz's own caller left open would lead out of the fence.
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return nil, fmt.Errorf("closing descriptors: %w", err)
	}
	if err := o.Policy.Check(); err != nil {
		return nil, err
	}
	if o.Features.Namespaces && !o.Policy.Online {
		if listeners, o.proxy, err = openListeners(o.Listeners); err != nil {
			return nil, err
		}
	}
	policy := o.Policy.withDevices()
	if o.Features.Namespaces {
		if err := o.mount(policy); err != nil {
			return nil, err
		}
	}
	if err := beforeConfining(); err != nil {
		return nil, err
	}
	return listeners, o.confine(policy)
}

func (o *order) mount(policy Policy) error {
	dir, err := unix.Getwd()
	if err != nil {
		return fmt.Errorf("finding the working directory: %w", err)
	}
	dir = policy.Moved(cmp.Or(o.Dir, dir))
	if err := mount(policy, o.Views, dir); err != nil {
		return err
	}
	if err := coverSockets(o.Sockets); err != nil {
		return err
	}
	return os.Chdir(dir) // the old working directory is under the new mounts
}

func (o *order) setVariables() error {
	os.Clearenv()
	var env []string
	for _, variable := range o.Env {
		env = append(env, string(variable))
	}
	for _, variable := range o.Policy.Environ(env, o.proxy) {
		if name, value, _ := strings.Cut(variable, "="); name != "" {
			if err := os.Setenv(name, value); err != nil {
				return fmt.Errorf("setting %s: %w", name, err)
			}
		}
	}
	return nil
}

func (o *order) confine(policy Policy) error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	abi := o.Features.abi(o.Policy)
	if abi > 0 {
		if err := landlock(policy, abi, o.Features.Namespaces); err != nil {
			return fmt.Errorf("applying Landlock: %w", err)
		}
	}
	if err := dropCapabilities(policy); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	if o.Features.Seccomp {
		if err := seccomp(policy, o.Features.Namespaces, abi); err != nil {
			return fmt.Errorf("applying seccomp: %w", err)
		}
	}
	return nil
}

// OwnMounts makes a process start in new user and mount namespaces, as the same user.
func OwnMounts(attributes *syscall.SysProcAttr) {
	attributes.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS
	attributes.UidMappings = sameIDs(os.Geteuid(), "/proc/self/uid_map", unix.CAP_SETUID)
	attributes.GidMappings = sameIDs(os.Getegid(), "/proc/self/gid_map", unix.CAP_SETGID)
}

// isolate makes a process start in a fence's namespaces, with the capabilities to set them up.
func isolate(attributes *syscall.SysProcAttr, online bool) {
	OwnMounts(attributes)
	attributes.Cloneflags |= unix.CLONE_NEWPID | unix.CLONE_NEWIPC
	if !online {
		attributes.Cloneflags |= unix.CLONE_NEWNET
	}
	attributes.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_SETPCAP, unix.CAP_DAC_READ_SEARCH}
}

// sameIDs maps the id own to itself. With the capability for it, it maps every other id to itself too,
// so that root still sees who owns a file.
func sameIDs(own int, table string, capability int) (ids []syscall.SysProcIDMap) {
	if capabilities()&(1<<capability) != 0 {
		ranges, _ := os.ReadFile(table)
		for line := range strings.Lines(string(ranges)) {
			var first, outside, size int
			if _, err := fmt.Sscan(line, &first, &outside, &size); err == nil {
				ids = append(ids, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
			}
		}
	}
	if ids == nil {
		return []syscall.SysProcIDMap{{ContainerID: own, HostID: own, Size: 1}}
	}
	return ids
}

// capabilities returns the thread's effective capabilities, as a mask of the first 32.
func capabilities() uint32 {
	var sets [2]unix.CapUserData
	_ = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) // if this fails, the thread counts as having none
	return sets[0].Effective
}

func setCapabilities(effective, permitted uint32) error {
	sets := [2]unix.CapUserData{{Effective: effective, Permitted: permitted}}
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
}

// dropCapabilities takes every capability from this thread and the programs that it runs. The exception is root
// working in another user's files, which keeps CAP_DAC_OVERRIDE and CAP_FOWNER. Those override a file's owner and
// mode, but no mount and no Landlock rule.
func dropCapabilities(policy Policy) error {
	had := capabilities()
	var keep uint32
	if os.Geteuid() == 0 {
		keep = had & (1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER)
	}
	bounding := had & (1 << unix.CAP_SETPCAP)
	if err := setCapabilities(bounding, bounding|keep); err != nil {
		return err
	}
	if keep != 0 && !inAnothersFiles(policy) {
		keep = 0
	}
	// A process that cannot shrink its bounding set still cannot regain a capability, because of no_new_privs.
	for capability := uintptr(0); bounding != 0; capability++ {
		if keep&(1<<capability) == 0 && unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0) != nil {
			break
		}
	}
	return setCapabilities(keep, keep)
}

// inAnothersFiles reports whether root, without capabilities, cannot write a path that the policy
// makes writable, or does not own every entry of the working directory.
func inAnothersFiles(policy Policy) bool {
	return hasAnothersEntry(".") || slices.ContainsFunc(policy.Rules, func(rule Rule) bool {
		return rule.Access == Write && errors.Is(unix.Faccessat2(unix.AT_FDCWD, rule.Path, unix.W_OK, unix.AT_EACCESS), unix.EACCES)
	})
}

// hasAnothersEntry reports whether a folder cannot be listed, or has an entry that root does not own.
func hasAnothersEntry(dir string) bool {
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return true
	}
	folder := os.NewFile(uintptr(fd), dir)
	defer folder.Close()
	entries, err := folder.Readdirnames(0)
	return err != nil || slices.ContainsFunc(entries, func(name string) bool {
		var stat unix.Stat_t
		return unix.Fstatat(fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW) == nil && stat.Uid != 0
	})
}
