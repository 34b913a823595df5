package quota

import (
	"os"
	"time"
)

// Refuse records that the server has turned the payer's key down. The record is only shown
// to the user and holds no request back, so an error in writing it is ignored.
func (p Payer) Refuse(at time.Time) {
	_ = update(p, refusalsDir, func(time.Time) time.Time { return at })
}

// Accept records that the server has taken the payer's key.
func (p Payer) Accept() {
	if path, err := p.file(refusalsDir); err == nil {
		_ = os.Remove(path) // a missing file is usual
	}
}

// Refused returns when the key was turned down, or the zero time if it never was or has been taken since.
func (p Payer) Refused() time.Time { return load[time.Time](p, refusalsDir) }
