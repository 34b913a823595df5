package cluster

import (
	"fmt"
	"net"
)

// A Scheduler is a real Slurm with one node, "localhost", of 4 CPUs and 8 GiB,
// in the partition "main". Four jobs of one CPU run at once and the rest wait.
//
// Jobs share the test's network, because srun listens for the node to call.
type Scheduler struct {
	Env    []string // SLURM_CONF
	Config string   // the value of SLURM_CONF

	t T
}

const slurmConfig = `ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=%[2]d
SlurmdPort=%[3]d
AuthInfo=socket=%[1]s/munge.sock
StateSaveLocation=%[1]s/state
SlurmdSpoolDir=%[1]s/spool
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
KillWait=1
ReturnToService=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=8192
PartitionName=main Nodes=ALL Default=YES
`

// Slurm resolves names with AI_ADDRCONFIG, which finds nothing where 127.0.0.1
// is the only address. The second one lasts as long as the test's namespace.
const slurmStart = `ip addr replace 127.0.0.2/8 dev lo
mkdir state spool
mungekey --create --keyfile=$PWD/munge.key
munged --force --key-file=$PWD/munge.key --socket=$PWD/munge.sock \
	--pid-file=/run/munge.pid --log-file=$PWD/munge.log --seed-file=/run/munge.seed
export SLURM_CONF=$PWD/slurm.conf
slurmctld -D &
# slurmd waits a second before it tries an absent controller again.
until (: </dev/tcp/127.0.0.1/%d) 2>/dev/null; do
	kill -0 $!
	sleep .02
done
slurmd -D &
`

// Slurm starts munged, slurmctld and slurmd. They listen on every address, so
// the test must be in a namespace with only loopback, as under sandbox.Main.
func Slurm(t T) *Scheduler {
	t.Helper()
	require(t, "slurmctld", "slurmd", "munged", "mungekey", "sbatch", "sinfo")
	links, err := net.Interfaces()
	check(t, err)
	for _, link := range links {
		if link.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp {
			giveUp(t, "the real Slurm runs only in a network namespace: TestMain must call sandbox.Main")
		}
	}
	b := newBox(t)
	port := freePort(t)
	b.write("slurm.conf", fmt.Sprintf(slurmConfig, b.dir, port, freePort(t)), 0o644)
	b.start(fmt.Sprintf(slurmStart, port))
	s := &Scheduler{Env: []string{"SLURM_CONF=" + b.path("slurm.conf")}, Config: b.path("slurm.conf"), t: t}
	b.await(func() error {
		state, err := s.Try("sinfo", "--noheader", "--format=%T")
		if err == nil && state != "idle" {
			return fmt.Errorf("the node is %q", state)
		}
		return err
	})
	return s
}

// Run runs a client such as squeue and returns its trimmed stdout. It fails the
// test if the client fails.
func (s *Scheduler) Run(client string, args ...string) string {
	s.t.Helper()
	return mustOutput(s.t, s.Env, find(client), args...)
}

// Try is [Scheduler.Run] for a command that may fail. The error holds its stderr.
func (s *Scheduler) Try(client string, args ...string) (string, error) {
	return output(s.Env, find(client), args...)
}
