package quota

// Seat is the former name of [Consumer].
//
//go:fix inline
type Seat = Consumer
