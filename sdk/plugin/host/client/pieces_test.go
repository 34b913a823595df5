package client_test

import (
	"strings"
	"testing"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/wire"
)

func TestLongTextsArriveWholeAndInOrder(t *testing.T) {
	s := open(t, plugin.Spec{})
	for _, size := range []int{wire.PieceSize - 1, wire.PieceSize, wire.PieceSize + 1, 3*wire.PieceSize + 2} {
		text := strings.Repeat("x", size%4) + strings.Repeat("😀", size/4)
		got := turn(t, s, "repeat "+text)
		if got.Answer.Text != text || len(got.Events) != 3 || got.Events[0].Text != "before" || got.Events[1].Text != text || got.Events[2].Text != "after" {
			t.Errorf("a text of %d bytes came as an answer of %d, with %d events", size, len(got.Answer.Text), len(got.Events))
		}
	}
}

func TestAPieceCannotAskForAnyMemory(t *testing.T) {
	for _, follows := range []int64{-1, wire.MaxMessage, 1<<63 - 1} {
		if new(wire.Joiner).Add(&wire.Piece{Text: "x", Follows: follows}) {
			t.Errorf("a piece with %d bytes to follow was taken", follows)
		}
	}
}
