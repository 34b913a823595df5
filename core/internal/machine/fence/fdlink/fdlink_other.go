//go:build !linux

package fdlink

const closedOnExec = 0
