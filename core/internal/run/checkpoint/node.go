package checkpoint

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
)

// A kind is what a node is. Stored trees hold these numbers.
type kind byte

const (
	file kind = iota + 1
	folder
	link
	pipe
	// An omitted file or folder is known to exist, but was too large or could not be read.
	omittedFile
	omittedFolder
)

// A node is one entry of a tree. A nil node is a path at which there is nothing.
// Trees share their nodes, so a node that has been saved is never changed.
type node struct {
	name  string
	kind  kind
	perm  uint32
	stamp stamp // of a file or a link
	// blob has a file's content, a link's target or a folder's entries.
	blob blob

	// Until the node is saved, its content is in data, or on disk at source.
	data   []byte
	source *diskPath
	former *node // the same path in the last checkpoint, whose blob is used again if the content is the same

	children []*node // of a folder, by name; nil in one that was read from a pack
}

// A stamp is the part of a file's metadata by which a scan tells that it has not changed, without reading it.
type stamp struct {
	size, mtime int64
	ctime       int64 // 0 if the file was so new that it could change again within the clock's tick
	inode       uint64
}

func newFile(name string, perm uint32, data []byte) *node {
	return &node{name: name, kind: file, perm: perm, data: data, blob: blob{sum: sha256.Sum256(data), size: int64(len(data))}}
}

func newFolder(name string, perm uint32, children []*node) *node {
	children = slices.DeleteFunc(append([]*node{}, children...), func(n *node) bool { return n == nil })
	slices.SortFunc(children, func(a, b *node) int { return strings.Compare(a.name, b.name) })
	return &node{name: name, kind: folder, perm: perm, children: children}
}

func (n *node) is(k kind) bool    { return n != nil && n.kind == k }
func (n *node) omitted() bool     { return n.is(omittedFile) || n.is(omittedFolder) }
func (n *node) isAnyFolder() bool { return n.is(folder) || n.is(omittedFolder) }
func (n *node) saved() bool       { return n.blob.pack != 0 }

// find returns the node of that name among a folder's children.
func find(children []*node, name string) *node {
	i, found := slices.BinarySearchFunc(children, name, func(n *node, name string) int { return strings.Compare(n.name, name) })
	if !found {
		return nil
	}
	return children[i]
}

// validName keeps a damaged tree from naming anything outside its own folder.
func validName(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.ContainsAny(name, "/\x00")
}

// An entry is the length of its name, the name, and entrySize more bytes.
const entrySize = 1 + 4 + 4*8 + blobSize

var errEntries = errors.New("a folder's entries are malformed")

func encodeEntries(children []*node) []byte {
	data := make([]byte, 0, len(children)*(entrySize+24))
	for _, n := range children {
		data = binary.LittleEndian.AppendUint16(data, uint16(len(n.name)))
		data = append(data, n.name...)
		data = append(data, byte(n.kind))
		data = binary.LittleEndian.AppendUint32(data, n.perm)
		for _, number := range [...]uint64{uint64(n.stamp.size), uint64(n.stamp.mtime), uint64(n.stamp.ctime), n.stamp.inode} {
			data = binary.LittleEndian.AppendUint64(data, number)
		}
		data = n.blob.encode(data)
	}
	return data
}

func decodeEntries(data []byte) ([]*node, error) {
	children := make([]*node, 0, len(data)/entrySize)
	nodes := make([]node, cap(children))
	for len(data) > 0 {
		if len(data) < 2 {
			return nil, errEntries
		}
		end := 2 + int(binary.LittleEndian.Uint16(data))
		if len(data) < end+entrySize {
			return nil, errEntries
		}
		n, fields := &nodes[len(children)], data[end:]
		n.name = string(data[2:end])
		n.kind = kind(fields[0])
		n.perm = binary.LittleEndian.Uint32(fields[1:])
		n.stamp = stamp{number(fields[5:]), number(fields[13:]), number(fields[21:]), uint64(number(fields[29:]))}
		n.blob = decodeBlob(fields[37:])
		sorted := len(children) == 0 || children[len(children)-1].name < n.name
		if !validName(n.name) || !sorted || n.kind < file || n.kind > omittedFolder {
			return nil, errEntries
		}
		children = append(children, n)
		data = fields[entrySize:]
	}
	return children, nil
}

func number(data []byte) int64 { return int64(binary.LittleEndian.Uint64(data)) }
