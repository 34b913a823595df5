package wire

import (
	"strings"

	"hmz.local/sdk/plugin/heap"
)

// PieceSize is the most text that goes in one [Piece].
const PieceSize = 256 << 10

// mainText returns the text of an event or an outcome, which pieces may stand for, or nil.
func (r *Report) mainText() *string {
	if event := r.GetEvent(); event != nil {
		return &event.Text
	}
	if outcome := r.GetOutcome(); outcome != nil {
		return &outcome.Text
	}
	return nil
}

// TakePiece cuts the next piece off a report's long text. It returns nil once the rest is short.
func (r *Report) TakePiece() *Piece {
	text := r.mainText()
	if text == nil || len(*text) <= PieceSize {
		return nil
	}
	piece := new(Piece)
	piece.Text, *text = heap.Cut(*text, PieceSize)
	piece.Follows = int64(len(*text))
	return piece
}

// A Joiner puts a long text together from its pieces. The zero Joiner is ready for use.
type Joiner struct {
	text    strings.Builder
	garbage heap.Garbage
}

// Add takes the next piece. It reports false if the text would be longer than a message may be.
func (j *Joiner) Add(piece *Piece) bool {
	follows := piece.GetFollows()
	if follows < 0 || follows > int64(MaxMessage-j.text.Len()-len(piece.GetText())) {
		return false
	}
	if j.text.Len() == 0 {
		heap.MakeRoom(int(follows))
		j.text.Grow(len(piece.GetText()) + int(follows))
	}
	j.text.WriteString(piece.GetText())
	j.garbage.Add(len(piece.GetText()))
	return true
}

// Complete puts the pieces so far, if any, before the text of the report that they were cut from.
func (j *Joiner) Complete(r *Report) {
	if text := r.mainText(); text != nil && j.text.Len() > 0 {
		j.text.WriteString(*text)
		*text = j.text.String()
		j.text.Reset()
	}
}
