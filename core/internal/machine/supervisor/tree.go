package supervisor

import "os"

func children() []int { return childrenByParent()[os.Getpid()] }

// Tree returns a process and, where the system lists them, all that descend from it.
func Tree(pid int) []int {
	children := childrenByParent()
	tree := []int{pid}
	for i := 0; i < len(tree); i++ {
		tree = append(tree, children[tree[i]]...)
		delete(children, tree[i]) // an id that is used again while the list is made could close a circle
	}
	return tree
}
