package backend

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin/failure"
)

// Slurm is the backend that gives each lease a job on one node, and runs each line as a step of it.
const Slurm = "slurm"

func init() {
	settings.RegisterBackend(settings.Backend{Name: Slurm, Rank: 4, NewOptions: func() settings.BackendOptions { return &slurm{} }})
}

// slurm is the options of a [Slurm] runtime, and its engine.
type slurm struct {
	Partition  string        `yaml:"partition"`
	Account    string        `yaml:"account"`
	QOS        string        `yaml:"qos"`
	Time       string        `yaml:"time"`
	Constraint string        `yaml:"constraint"`
	Via        string        `yaml:"via"`
	RunArgs    []string      `yaml:"run_args" as:"command"`
	CPUs       float64       `yaml:"cpus"`
	Memory     int64         `yaml:"memory"`
	Most       int           `yaml:"max_jobs"`
	MaxWait    time.Duration `yaml:"max_wait"`
	Python     string        `yaml:"python"` // unused, but the Python humanize writes it
}

func (s slurm) common() engineOptions {
	return engineOptions{runArgs: s.RunArgs, cpus: s.CPUs, memory: s.Memory, most: s.Most}
}

func (s slurm) CheckKey(key string) error {
	if key == "via" {
		return settings.Require(s.Via == "srun" || s.Via == "tcp", "write srun or tcp")
	}
	return s.common().checkKey(key)
}

func (slurm) Check() error                 { return nil }
func (s slurm) View() settings.RuntimeView { return s.common().view(s.Partition) }

func (s slurm) acquire(ctx context.Context, _ *settings.Settings, rt settings.Runtime, want Want) (Lease, error) {
	return acquireFrom(ctx, s, newRequest(rt, s.common(), want))
}

// JoinJob lends a Slurm job that the user started. It does not check that the job runs.
func JoinJob(id string) Lease { return &lease{facts: Facts{Name: "job " + id}, shell: stepIn(id, 0)} }

const checkCluster = "check that `squeue` works on this machine"

// slurmCommand passes on only a few of hmz's variables. The controller stores those
// of a job, and if hmz itself runs in a job, its SLURM_ variables would misdirect srun.
func slurmCommand(program string, args ...string) *exec.Cmd {
	passed := strings.Fields("PATH HOME USER LOGNAME LD_LIBRARY_PATH KRB5CCNAME SLURM_CONF SLURM_CONF_SERVER SLURM_JWT " +
		"SBATCH_ACCOUNT SBATCH_PARTITION SBATCH_QOS SBATCH_RESERVATION SBATCH_TIMELIMIT")
	return command(environ(func(name string) bool { return slices.Contains(passed, name) }), program, args...)
}

// squeue lists this user's jobs that have not ended.
func squeue(args ...string) *exec.Cmd {
	return slurmCommand("squeue", append([]string{"--noheader", "--all", "--user=" + strconv.Itoa(os.Getuid())}, args...)...)
}

func (slurm) list(ctx context.Context) (all []allocation, err error) {
	text, err := ask(ctx, squeue("--format=%T|%j|%k"))
	for line := range strings.SplitSeq(text, "\n") {
		fields := strings.Split(line, "|")
		if comment, _ := url.ParseQuery(fields[len(fields)-1]); len(fields) == 3 && comment.Has(labelUser) {
			h := allocation{name: fields[1], labels: map[string]string{}, ended: fields[0] == "COMPLETING"}
			for name := range comment {
				h.labels[name] = comment.Get(name)
			}
			all = append(all, h)
		}
	}
	return all, advise(err, failure.Dropped, checkCluster)
}

func (slurm) prepare(context.Context, *request) error { return nil }

func (s slurm) sbatchArgs(req *request) []string {
	comment := url.Values{labelName: {req.name}}
	for name, value := range req.labels() {
		comment.Set(name, value)
	}
	args := slices.Concat([]string{"--parsable", "--nodes=1", "--ntasks=1", "--no-requeue", "--chdir=/", "--output=/dev/null"},
		option("partition", s.Partition), option("account", s.Account), option("qos", s.QOS),
		option("time", s.Time), option("constraint", s.Constraint),
		option("cpus-per-task", amount(req.CPUs)), option("mem", mebibytes(req.Memory)))
	if req.GPUs > 0 {
		args = append(args, "--gres=gpu:"+amount(req.GPUs))
	}
	// These come after run_args, which must not override them: hmz finds the job by its name and comment.
	return slices.Concat(args, s.RunArgs, []string{"--job-name=" + req.name, "--comment=" + comment.Encode(), "--wrap=while :; do sleep 3600 || sleep 1 || exit; done"})
}

func (s slurm) create(ctx context.Context, req *request) error {
	text, err := ask(ctx, slurmCommand("sbatch", s.sbatchArgs(req)...))
	req.job, _, _ = strings.Cut(text[strings.LastIndex(text, "\n")+1:], ";")
	switch {
	case says(err, "unable to contact"):
		return advise(err, failure.Dropped, checkCluster)
	case says(err, "not available", "can not be satisfied", "more processors", "generic resource", "limit"):
		return advise(err, failure.Limit, "ask for less, or use another partition")
	}
	return advise(err, failure.Failed, "check the runtime's partition, account, qos, time and run_args")
}

func (s slurm) open(ctx context.Context, req *request) (*lease, error) {
	if err := s.await(ctx, req); err != nil {
		return nil, err
	}
	facts := Facts{Name: req.name, Workdir: req.Workdir}
	if s.Via == "tcp" {
		var err error
		if facts.Address, err = nodeAddress(ctx, req.job); err != nil {
			return nil, advise(err, failure.Dropped, checkCluster)
		}
	}
	return &lease{
		facts: facts, shell: stepIn(req.job, req.CPUs),
		gone: func(ctx context.Context) bool { return ended(ctx, s, req.name) },
	}, nil
}

// stepIn returns a shell that runs each line as a step of a job.
func stepIn(job string, cpus int) func(line string) *exec.Cmd {
	// Without --unbuffered a step's output waits for the end of each line.
	step := slices.Concat([]string{"--jobid=" + job, "--overlap", "--nodes=1", "--ntasks=1", "--unbuffered", "--quiet", "--mpi=none", "--chdir=/", "--export=HOME,USER"},
		option("cpus-per-task", amount(cpus)))
	return func(line string) *exec.Cmd {
		return slurmCommand("srun", slices.Concat(step, []string{"/bin/sh", "-lc", line})...)
	}
}

// nodeAddress returns the address at which Slurm reaches a job's node. The node's name may not be in DNS.
func nodeAddress(ctx context.Context, job string) (string, error) {
	node, err := ask(ctx, squeue("--jobs="+job, "--format=%B"))
	if err != nil {
		return "", err
	}
	addresses, err := ask(ctx, slurmCommand("sinfo", "--noheader", "--all", "--Node", "--nodes="+node, "--format=%o"))
	address, _, _ := strings.Cut(addresses, "\n") // sinfo prints one line for each partition that the node is in
	return cmp.Or(address, node), err
}

// await waits until the job runs. It does so even without Want.Queue, since every job passes through Slurm's queue.
func (s slurm) await(ctx context.Context, req *request) error {
	began := time.Now()
	return poll(ctx, func() (bool, error) {
		text, err := ask(ctx, squeue("--name="+req.name, "--states=all", "--format=%T|%r"))
		state, reason, _ := strings.Cut(text, "|")
		switch {
		case says(err, "timed out"): // a busy controller is no reason to give up the job's position in the queue
			state, reason = "PENDING", "the controller does not answer"
		case err != nil:
			return false, advise(err, failure.Dropped, checkCluster)
		}
		switch {
		case state == "RUNNING" && reason != "Prolog":
			return true, nil
		case !slices.Contains([]string{"PENDING", "CONFIGURING", "RUNNING", "SUSPENDED"}, state):
			return false, failure.New(failure.Dropped, "job %s ended before it was used (%s); see `scontrol show job %[1]s`", req.job, text)
		case neverStarts(reason):
			return false, failure.New(failure.Limit, "job %s can never start (%s); ask for less, or use another partition", req.job, reason)
		case s.MaxWait > 0 && time.Since(began) > s.MaxWait:
			return false, failure.New(failure.Limit, "job %s was still pending (%s) after %s; raise max_wait, or ask for less", req.job, reason, s.MaxWait)
		case reason != "None":
			req.tell("job " + req.job + " is pending: " + reason)
		}
		return false, nil
	})
}

// neverStarts reports whether a job that is pending for this reason would wait forever.
func neverStarts(reason string) bool {
	return slices.Contains([]string{"PartitionConfig", "PartitionTimeLimit", "BadConstraints", "InvalidAccount", "InvalidQOS", "DependencyNeverSatisfied"}, reason) ||
		strings.Contains(reason, "PerJob")
}

func (slurm) remove(ctx context.Context, name string) error {
	_, err := ask(ctx, slurmCommand("scancel", "--quiet", "--user="+strconv.Itoa(os.Getuid()), "--name="+name))
	if err == nil {
		err = untilEmpty(ctx, name, func() *exec.Cmd { return squeue("--name="+name, "--format=%i") })
	}
	return advise(err, failure.Dropped, "cancel it with `scancel --name="+name+"`")
}
