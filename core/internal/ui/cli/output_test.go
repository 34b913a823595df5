package cli

import (
	"context"
	"flag"
	"io"
	"os"
	"syscall"
	"testing"

	"github.com/urfave/cli/v2"
)

func TestASignalLeavesNoHalfWrittenOutput(t *testing.T) {
	dir, c := t.TempDir(), cli.NewContext(nil, new(flag.FlagSet), nil)
	_, err := output{dir, "run.epic.tar.gz", 0o700}.save(c, func(w io.Writer) error {
		if _, err := io.WriteString(w, "half"); err != nil {
			return err
		}
		if err := syscall.Kill(os.Getpid(), syscall.SIGTERM); err != nil {
			return err
		}
		<-c.Done()
		return context.Cause(c.Context)
	})
	left, _ := os.ReadDir(dir)
	if code := (&app{Streams: Streams{Err: io.Discard}}).exit(invocation{}, err); code != 143 || len(left) > 0 {
		t.Errorf("exit code %d (%v), and it left %v", code, err, left)
	}
}
