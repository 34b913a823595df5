package fence

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/machine/fence/fdlink"
)

// An Annex adds folders to a fence that is up, below its [Policy.Annex]. It is safe for concurrent use.
type Annex struct {
	mu   sync.Mutex
	link *os.File // to the fence's supervisor, whose other threads are not confined
}

// An addition is sent with the descriptor of its view.
type addition struct {
	View  View
	Rules []Rule
}

// Add shows a view in the fence, under rules for its folder and for paths in that. The mounts in the view stay read-only.
func (a *Annex) Add(view View, rules []Rule) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := fdlink.Send(a.link, addition{view, Policy{Rules: rules}.mountable()}, []int{view.FD}); err != nil {
		return err
	}
	var answer report
	if _, err := fdlink.Receive(a.link, &answer); err != nil {
		return err
	}
	if answer.Fault != "" {
		return errors.New(answer.Fault)
	}
	return nil
}

// Close ends the additions. Those that were made stay.
func (a *Annex) Close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.link.Close()
}

// serveAnnex makes the host's additions until it closes the link.
func serveAnnex(link *os.File) {
	defer link.Close()
	for {
		var asked addition
		fds, err := fdlink.Receive(link, &asked)
		if err != nil || len(fds) != 1 {
			return
		}
		asked.View.FD = fds[0]
		var answer report
		if err := asked.mount(); err != nil {
			answer.Fault = err.Error()
		}
		if answer.send(link) != nil {
			return
		}
	}
}

// mount works while the fenced process runs. So all is read-only until the narrower rules are in place.
func (a addition) mount() error {
	err := restrict(a.View.FD, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, attributesOf(Rule{Access: Read}))
	if err == nil {
		err = os.MkdirAll(a.View.Path, 0o755)
	}
	if err != nil {
		unix.Close(a.View.FD)
		return err
	}
	if err := a.View.attach(); err != nil {
		return err
	}
	policy := Policy{Rules: Policy{Rules: a.Rules}.changes()}
	mounts, err := prepareMounts(policy)
	defer closeMounts(mounts)
	if err != nil {
		return err
	}
	if err := pinParents(policy, mounts); err != nil {
		return err
	}
	if err := attachAll(policy, mounts); err != nil {
		return err
	}
	for _, m := range mounts {
		if m.Access != Write {
			continue
		}
		if err := unix.MountSetattr(m.fd, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY}); err != nil {
			return fmt.Errorf("making %s writable: %w", m.Path, err)
		}
	}
	return nil
}
