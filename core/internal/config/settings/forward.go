package settings

// The backends' names. Use those of machine/backend.
const (
	SSH            = "ssh"
	Docker         = "docker"
	Slurm          = "slurm"
	AppleContainer = "apple-container"
)

// TargetKeys are what machine/link/target sets by hand. Use backend.SSHHost and backend.BorrowedContainer.
type TargetKeys struct {
	Endpoint, Container, ExecUser, Config string
	Options                               map[string]string
}

// Destination is replaced by backend.SSHHost.
func Destination(text string) (Runtime, error) { return new(Settings).Runtime(SSH, "["+text+"]") }
