package machine

import (
	"os"
	"testing"
)

func TestResources(t *testing.T) {
	const facts = "cpus 8\nmemory\nmemory 4096\nquota max 100000\nquota 250000 100000\nquota -1 100000\nmemory max\nmemory 1024\nGPU-aa\nGPU-bb\nGPU-cc\n"
	for visible, gpus := range map[string]int{"": 3, "visible ": 0, "visible 2, GPU-a": 2, "visible 0,7,1": 1, "visible 0,0,1": 1, "visible -1": 0} {
		if got := parseResources(facts + visible); got != (Resources{2, 1024, gpus}) {
			t.Errorf("%q: got %+v", visible, got)
		}
	}
	if has, err := Measure(t.Context(), Local{}, []string{"PATH=" + os.Getenv("PATH")}, false); err != nil || has.CPUs < 1 || has.Memory < 1<<20 {
		t.Errorf("this machine has %+v, %v", has, err)
	}
}
