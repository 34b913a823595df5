package main

import "fmt"

const manyBranches = 256

func init() { measurements["branches"] = branches }

// branches measures the memory of one branch in mid-turn. No stand-in answers until all have a prompt.
func branches(l *lab) ([]figure, error) {
	one, err := peakMemory(l.many("1", "turns=100"))
	if err != nil {
		return nil, err
	}
	all, err := peakMemory(l.many(fmt.Sprint("meet ", manyBranches), fmt.Sprint("branches=", manyBranches), "-b", "duration=2m,graceful=false"))
	if err != nil {
		return nil, err
	}
	each := (all.hmz - one.hmz) / (manyBranches - 1) * 1024
	return []figure{{name: "each of 256 branches", unit: "KiB", value: each, baseline: 1024, against: "allowed", target: 1}}, nil
}
