package tui

// An addressee is where a plain line would go. The zero one is a new run.
type addressee struct {
	run      bool
	question string // its id; a chat's wait for the next message is none
}

func (m *model) addressee() addressee {
	if q := m.link.question(); q != nil && !m.link.betweenTurns() {
		return addressee{run: true, question: q.ID}
	}
	return addressee{run: m.link.live()}
}

// misaddressed reports, once, that the run has moved on under the line being typed.
func (m *model) misaddressed() bool {
	meant, now := m.meant, m.addressee()
	m.meant = now
	switch {
	case now == meant:
		return false
	case !now.run:
		m.tell("The run ended as you typed. Enter starts a new one on this text.")
	case now.question != "":
		m.tell("This question came as you typed. Enter answers it with this text.")
	case meant.question != "":
		m.tell("The question closed as you typed. Enter says this text to the agent.")
	default:
		return false
	}
	return true
}
