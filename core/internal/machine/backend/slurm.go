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

// slurm gives each lease a job on one node, and runs each line as a step of it.
type slurm struct{ rt settings.Runtime }

const checkCluster = "check that `squeue` works on this machine"

// slurmCommand passes few variables: the controller stores those of a job, and
// the SLURM_ ones of an allocation that hmz itself runs in would steer srun.
func slurmCommand(program string, args ...string) *exec.Cmd {
	passed := strings.Fields("PATH HOME USER LOGNAME LD_LIBRARY_PATH KRB5CCNAME SLURM_CONF SLURM_CONF_SERVER SLURM_JWT " +
		"SBATCH_ACCOUNT SBATCH_PARTITION SBATCH_QOS SBATCH_RESERVATION SBATCH_TIMELIMIT")
	return command(environ(func(name string) bool { return slices.Contains(passed, name) }), program, args...)
}

// squeue lists this user's jobs that have not ended.
func squeue(args ...string) *exec.Cmd {
	return slurmCommand("squeue", append([]string{"--noheader", "--all", "--user=" + strconv.Itoa(os.Getuid())}, args...)...)
}

func (slurm) list(ctx context.Context) (all []holding, err error) {
	text, err := ask(ctx, squeue("--format=%T|%j|%k"))
	for line := range strings.SplitSeq(text, "\n") {
		fields := strings.Split(line, "|")
		if comment, _ := url.ParseQuery(fields[len(fields)-1]); len(fields) == 3 && comment.Has(labelUser) {
			h := holding{name: fields[1], labels: map[string]string{}, ended: fields[0] == "COMPLETING"}
			for name := range comment {
				h.labels[name] = comment.Get(name)
			}
			all = append(all, h)
		}
	}
	return all, advise(err, failure.Dropped, checkCluster)
}

func (slurm) prepare(context.Context, *order) error { return nil }

func (o *order) sbatchArgs() []string {
	comment := url.Values{labelName: {o.name}}
	for name, value := range o.labels() {
		comment.Set(name, value)
	}
	args := slices.Concat([]string{"--parsable", "--nodes=1", "--ntasks=1", "--no-requeue", "--chdir=/", "--output=/dev/null"},
		option("partition", o.rt.Partition), option("account", o.rt.Account), option("qos", o.rt.QOS),
		option("time", o.rt.Time), option("constraint", o.rt.Constraint),
		option("cpus-per-task", amount(o.CPUs)), option("mem", mebibytes(o.Memory)))
	if o.GPUs > 0 {
		args = append(args, "--gres=gpu:"+amount(o.GPUs))
	}
	// The last of an option wins, and the job is found again by these.
	return slices.Concat(args, o.rt.RunArgs, []string{"--job-name=" + o.name, "--comment=" + comment.Encode(), "--wrap=while :; do sleep 3600 || sleep 1 || exit; done"})
}

func (slurm) create(ctx context.Context, o *order) error {
	text, err := ask(ctx, slurmCommand("sbatch", o.sbatchArgs()...))
	o.job, _, _ = strings.Cut(text[strings.LastIndex(text, "\n")+1:], ";")
	switch {
	case says(err, "unable to contact"):
		return advise(err, failure.Dropped, checkCluster)
	case says(err, "not available", "can not be satisfied", "more processors", "generic resource", "limit"):
		return advise(err, failure.Limit, "ask for less, or use another partition")
	}
	return advise(err, failure.Failed, "check the runtime's partition, account, qos, time and run_args")
}

func (s slurm) open(ctx context.Context, o *order) (*lease, error) {
	if err := s.await(ctx, o); err != nil {
		return nil, err
	}
	facts := Facts{Name: o.name, Workdir: o.Workdir}
	if s.rt.Via == "tcp" {
		var err error
		if facts.Address, err = nodeAddress(ctx, o.job); err != nil {
			return nil, advise(err, failure.Dropped, checkCluster)
		}
	}
	return &lease{
		facts: facts, shell: stepIn(o.job, o.CPUs),
		gone:    func(ctx context.Context) bool { return ended(ctx, s, o.name) },
		release: func(ctx context.Context) error { return s.remove(ctx, o.name) },
	}, nil
}

func stepIn(job string, cpus int) func(line string) *exec.Cmd {
	// Without --unbuffered a step's output waits for the end of each line.
	step := slices.Concat([]string{"--jobid=" + job, "--overlap", "--nodes=1", "--ntasks=1", "--unbuffered", "--quiet", "--mpi=none", "--chdir=/", "--export=HOME,USER"},
		option("cpus-per-task", amount(cpus)))
	return func(line string) *exec.Cmd {
		return slurmCommand("srun", slices.Concat(step, []string{"/bin/sh", "-lc", line})...)
	}
}

// nodeAddress returns where Slurm itself reaches a job's node, whose name need not resolve.
func nodeAddress(ctx context.Context, job string) (string, error) {
	node, err := ask(ctx, squeue("--jobs="+job, "--format=%B"))
	if err != nil {
		return "", err
	}
	addresses, err := ask(ctx, slurmCommand("sinfo", "--noheader", "--all", "--Node", "--nodes="+node, "--format=%o"))
	address, _, _ := strings.Cut(addresses, "\n") // there is a line for each of its partitions
	return cmp.Or(address, node), err
}

// await waits in Slurm's queue even without Want.Queue, since every job passes through it.
func (s slurm) await(ctx context.Context, o *order) error {
	began := time.Now()
	return poll(ctx, func() (bool, error) {
		text, err := ask(ctx, squeue("--name="+o.name, "--states=all", "--format=%T|%r"))
		state, reason, _ := strings.Cut(text, "|")
		switch {
		case says(err, "timed out"): // a busy controller, which should not cost the place in the queue
			state, reason = "PENDING", "the controller does not answer"
		case err != nil:
			return false, advise(err, failure.Dropped, checkCluster)
		}
		switch {
		case state == "RUNNING" && reason != "Prolog":
			return true, nil
		case !slices.Contains([]string{"PENDING", "CONFIGURING", "RUNNING", "SUSPENDED"}, state):
			return false, failure.New(failure.Dropped, "job %s ended before it was used (%s); see `scontrol show job %[1]s`", o.job, text)
		case neverStarts(reason):
			return false, failure.New(failure.Limit, "job %s can never start (%s); ask for less, or use another partition", o.job, reason)
		case s.rt.MaxWait > 0 && time.Since(began) > s.rt.MaxWait:
			return false, failure.New(failure.Limit, "job %s was still pending (%s) after %s; raise max_wait, or ask for less", o.job, reason, s.rt.MaxWait)
		case reason != "None":
			o.tell("job " + o.job + " is pending: " + reason)
		}
		return false, nil
	})
}

// neverStarts knows the reasons that no other job's end will lift.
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
