package machine

import "os"

// OpenUnder opens a folder by its name in root. Neither that name nor any in the folder leads out of root.
func OpenUnder(root *os.Root, name string) (Dir, error) {
	inner, err := root.OpenRoot(name)
	if err != nil {
		return nil, refuseEscape(err)
	}
	return localDir{inner}, nil
}
