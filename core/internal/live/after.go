package live

import "bufio"

// After is [Before] in the other direction: at most limit events that begin at or after offset.
func After(dir string, offset int64, limit int) (records []Record, err error) {
	file, err := openEvents(dir)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	offset, err = lineEnd(file, offset)
	rest := tail{file, offset, bufio.NewReaderSize(nil, window)}
	for more := true; more && err == nil && len(records) < limit; {
		var batch []Record
		batch, more, err = rest.next()
		records = append(records, batch...)
	}
	return records[:min(len(records), limit)], err
}
