// Package fdlink passes messages, each with some open descriptors, between two of hmz's processes. The two take turns
// to send. It avoids package net, whose initialisation would delay every fenced process.
package fdlink

import (
	"encoding/json"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// mostFDs is how many descriptors the kernel passes in one message.
const mostFDs = 253

// Send writes one byte that carries fds, and then message as JSON.
func Send(link *os.File, message any, fds []int) error {
	text, err := json.Marshal(message)
	if err != nil {
		return err
	}
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	if err := unix.Sendmsg(int(link.Fd()), []byte{0}, rights, nil, unix.MSG_NOSIGNAL); err != nil {
		return err
	}
	_, err = link.Write(text)
	return err
}

// Receive reads what [Send] wrote. The caller closes fds, after an error too.
// The error is [io.EOF] if the other end has gone.
func Receive(link *os.File, message any) (fds []int, err error) {
	if fds, err = ReceiveFDs(link); err != nil {
		return nil, err
	}
	return fds, json.NewDecoder(link).Decode(message)
}

// ReceiveFDs is [Receive] for the first byte alone.
func ReceiveFDs(link *os.File) (fds []int, err error) {
	control := make([]byte, unix.CmsgSpace(4*mostFDs))
	var got, controlSize int
	for {
		got, controlSize, _, _, err = unix.Recvmsg(int(link.Fd()), make([]byte, 1), control, closedOnExec)
		if !errors.Is(err, unix.EINTR) {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	if got == 0 {
		return nil, io.EOF
	}
	if messages, _ := unix.ParseSocketControlMessage(control[:controlSize]); len(messages) > 0 {
		fds, _ = unix.ParseUnixRights(&messages[0]) // the caller counts them
	}
	for _, fd := range fds {
		unix.CloseOnExec(fd) // for a system without MSG_CMSG_CLOEXEC
	}
	return fds, nil
}
