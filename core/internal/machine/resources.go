package machine

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Resources is what a machine offers to an environment's commands.
type Resources struct {
	CPUs   int   `json:"cpus"`
	Memory int64 `json:"memory"` // in bytes
	GPUs   int   `json:"gpus"`
}

// measuring is a script that prints one fact a line, and needs only sh. It reads every level of the
// control group, since any level may allow less than the machine has.
const measuring = `
echo cpus $(unset OMP_NUM_THREADS OMP_THREAD_LIMIT; nproc || getconf _NPROCESSORS_ONLN)
echo memory $(sysctl -n hw.memsize)
[ ! -r /proc/meminfo ] || while read -r key kib _; do [ "$key" != MemTotal: ] || echo memory $((kib * 1024)); done </proc/meminfo
group=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)
while [ "$group" != /sys/fs ]; do
	echo quota $(cat "$group/cpu.max")
	echo memory $(cat "$group/memory.max")
	group=${group%/*}
done
echo quota $(cat /sys/fs/cgroup/cpu/cpu.cfs_quota_us /sys/fs/cgroup/cpu/cpu.cfs_period_us)
echo memory $(cat /sys/fs/cgroup/memory/memory.limit_in_bytes)
[ -z "${CUDA_VISIBLE_DEVICES+set}" ] || echo "visible $CUDA_VISIBLE_DEVICES"
[ -z "$1" ] || nvidia-smi --query-gpu=uuid --format=csv,noheader`

// Measure counts a machine's resources. It counts GPUs only on request, because that can take seconds.
func Measure(ctx context.Context, on Machine, env []string, gpus bool) (Resources, error) {
	argv := []string{"/bin/sh", "-c", measuring, "sh"}
	if gpus {
		argv = append(argv, "gpus")
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var output strings.Builder
	if _, err := Run(ctx, on, Command{Argv: argv, Dir: "/", Env: env}, &output); err != nil {
		return Resources{}, fmt.Errorf("cannot count the machine's CPUs, memory and GPUs: %w", err)
	}
	return parseResources(output.String()), nil
}

func parseResources(facts string) Resources {
	var (
		cpus, memory int64
		uuids        []string
		visible      *string
	)
	lower := func(least *int64, value int64) {
		if value > 0 && (*least == 0 || value < *least) {
			*least = value
		}
	}
	for line := range strings.SplitSeq(facts, "\n") {
		key, rest, _ := strings.Cut(line, " ")
		var value, period int64
		_, _ = fmt.Sscan(rest, &value, &period) // "max", or nothing, leaves 0
		switch {
		case key == "cpus":
			lower(&cpus, value)
		case key == "quota" && value > 0 && period > 0:
			lower(&cpus, max(1, value/period))
		case key == "memory":
			lower(&memory, value)
		case key == "visible":
			visible = &rest
		case strings.HasPrefix(key, "GPU-"):
			uuids = append(uuids, key)
		}
	}
	has := Resources{CPUs: int(cpus), Memory: memory, GPUs: len(uuids)}
	if visible != nil {
		has.GPUs = countVisible(uuids, *visible)
	}
	return has
}

// countVisible reads CUDA_VISIBLE_DEVICES up to the first entry that names no further GPU.
func countVisible(uuids []string, list string) int {
	seen := map[int]bool{}
	for entry := range strings.SplitSeq(list, ",") {
		entry = strings.TrimSpace(entry)
		i, err := strconv.Atoi(entry)
		if err != nil {
			i = slices.IndexFunc(uuids, func(uuid string) bool { return strings.HasPrefix(entry, "GPU-") && strings.HasPrefix(uuid, entry) })
		}
		if i < 0 || i >= len(uuids) || seen[i] {
			break
		}
		seen[i] = true
	}
	return len(seen)
}
