package fence

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"os"

	"golang.org/x/sys/unix"
)

// Identify returns a digest of all that decides which fence is built from policy, for a command in dir: what the
// rules allow, and which files are at their paths now. A fence that was built earlier with the same identity is the
// one that would be built now, unless a mount has come or gone since. A [MountWatch] tells that.
func (f Features) Identify(policy Policy, dir string) (string, error) {
	var sockets []string
	if f.coversSockets(policy) {
		var err error
		if sockets, err = socketsOutside(policy); err != nil {
			return "", err
		}
	}
	rules := policy.withDevices().Rules // as the fence is built: its /dev/shm is its own, so a rule below that counts
	policy.Rules = nil
	facts, err := json.Marshal([]any{policy, sockets, os.Geteuid() == 0 && hasAnothersEntry(dir)})
	if err != nil {
		return "", err
	}
	for _, rule := range append(rules, Rule{Path: dir}) {
		for _, word := range []string{rule.Path, string(rule.Access), rule.From} {
			facts = append(append(facts, word...), 0)
		}
		facts = appendFile(facts, rule.Path)
	}
	sum := sha256.Sum256(facts)
	return string(sum[:]), nil
}

// appendFile appends what tells the file at path from any other. The time of birth does so even if the number of a
// deleted file is used again.
func appendFile(facts []byte, path string) []byte {
	var stat unix.Statx_t
	const wanted = unix.STATX_TYPE | unix.STATX_MODE | unix.STATX_UID | unix.STATX_INO | unix.STATX_BTIME
	_ = unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, wanted, &stat) // a missing file has zeros
	for _, number := range []uint64{
		uint64(stat.Dev_major), uint64(stat.Dev_minor), stat.Ino, uint64(stat.Mode), uint64(stat.Uid),
		uint64(stat.Btime.Sec), uint64(stat.Btime.Nsec),
	} {
		facts = binary.LittleEndian.AppendUint64(facts, number)
	}
	return facts
}

// A MountWatch tells whether the mounts that this process sees have changed. In a fence they do when a mounted path
// is deleted or replaced from outside, since the kernel then drops the mount.
type MountWatch struct{ fd int }

// WatchMounts begins a watch, which the caller closes.
func WatchMounts() (MountWatch, error) {
	fd, err := unix.Open("/proc/self/mounts", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	return MountWatch{fd}, err
}

// Changed reports whether a mount has come or gone since the watch began, or since the last call.
func (w MountWatch) Changed() bool {
	for {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(w.fd), Events: unix.POLLPRI}}, 0)
		if err != unix.EINTR {
			return err != nil || ready > 0
		}
	}
}

// Close ends the watch.
func (w MountWatch) Close() { unix.Close(w.fd) }
