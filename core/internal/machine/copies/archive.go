package copies

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
)

// RelocateArchive copies a tar archive, and makes its links and scripts name the folder to where they named from.
func RelocateArchive(out io.Writer, in io.Reader, from, to string) error {
	r := newRelocator(nil, to, from)
	reader, writer := tar.NewReader(in), tar.NewWriter(out)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return writer.Close()
		}
		if err != nil {
			return err
		}
		content, err := r.entry(header, reader)
		if err != nil {
			return err
		}
		header.Format = tar.FormatPAX // which has room for a longer link
		if err := writer.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.Copy(writer, content); err != nil {
			return err
		}
	}
}

// entry relocates one file of an archive. It mends the header, and returns the content to write.
func (r relocator) entry(header *tar.Header, content io.Reader) (io.Reader, error) {
	if header.Typeflag == tar.TypeSymlink {
		header.Linkname = r.text(header.Linkname)
	}
	if header.Typeflag != tar.TypeReg || header.Size > largestScript {
		return content, nil
	}
	whole, err := io.ReadAll(content)
	if bytes.IndexByte(whole, 0) < 0 {
		whole = []byte(r.text(string(whole)))
	}
	header.Size = int64(len(whole))
	return bytes.NewReader(whole), err
}
