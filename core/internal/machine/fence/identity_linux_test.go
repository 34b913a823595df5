package fence

import "testing"

func TestAFolderInSharedMemoryMakesAnotherFence(t *testing.T) {
	identity := func(rules ...Rule) string {
		t.Helper()
		rules = append([]Rule{{Path: "/", Access: Read}, {Path: "/dev/shm", Access: Write}}, rules...)
		found, err := Features{}.Identify(Policy{Rules: rules}, "/")
		if err != nil {
			t.Fatal(err)
		}
		return found
	}
	if identity() == identity(Rule{Path: "/dev/shm/tree", Access: Write}) {
		t.Error("a fence without the folder would be used for a command that writes it")
	}
}
