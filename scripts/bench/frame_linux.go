package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func init() { measurements["frame"] = firstFrame }

// firstFrame measures how long bare hmz takes to draw, on a terminal that answers no query.
func firstFrame(l *lab) ([]figure, error) {
	var frames, versions []float64
	for range 52 {
		frame, err := l.untilShown("commands") // in the last line
		if err != nil {
			return nil, err
		}
		version, err := l.untilShown("", "--version")
		if err != nil {
			return nil, err
		}
		frames = append(frames, frame)
		versions = append(versions, version)
	}
	return []figure{{name: "first frame", unit: "ms", value: median(frames[1:]), baseline: median(versions[1:]), against: "hmz --version", target: 5}}, nil
}

// untilShown returns the milliseconds until hmz has written text, or for "" has ended.
func (l *lab) untilShown(text string, args ...string) (float64, error) {
	screen, tty, err := openTerminal()
	if err != nil {
		return 0, err
	}
	defer screen.Close()
	cmd := l.command(filepath.Join(l.bin, "hmz"), args...)
	cmd.Env = append(cmd.Env, "TERM=xterm-256color")
	cmd.Stdin = tty
	cmd.Stdout = tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	began := time.Now()
	if err := errors.Join(cmd.Start(), tty.Close()); err != nil {
		return 0, err
	}
	if text == "" {
		err := cmd.Wait()
		return time.Since(began).Seconds() * 1000, explain(cmd, err)
	}
	defer end(cmd)
	for shown, chunk := []byte{}, make([]byte, 1<<16); !bytes.Contains(shown, []byte(text)); {
		n, err := screen.Read(chunk)
		if err != nil {
			return 0, fmt.Errorf("hmz showed only %q: %w", shown, err)
		}
		shown = append(shown, chunk[:n]...)
	}
	return time.Since(began).Seconds() * 1000, nil
}

func end(cmd *exec.Cmd) {
	_ = cmd.Process.Kill()
	_ = cmd.Wait() // it reports the kill
}

func openTerminal() (screen, tty *os.File, err error) {
	if screen, err = os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0); err != nil {
		return nil, nil, err
	}
	fd := int(screen.Fd())
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	if err = errors.Join(err, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0), unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 80})); err == nil {
		tty, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	}
	if err != nil {
		screen.Close()
	}
	return screen, tty, err
}
