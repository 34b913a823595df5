package grant

import "strings"

// Explain says in plain words what a complete grant allows: one short sentence for
// each area, and then one for each kind of exception. The sentences have no subject.
func (g Grant) Explain() []string {
	sentences := []string{
		g.Local.explain("the folder that it works in"),
		g.User.explain("the rest of your home"),
		g.System.explain("the rest of the machine"),
		g.explainNetwork(),
	}
	if len(g.Read) > 0 {
		sentences = append(sentences, "Can also read "+strings.Join(g.Read, ", ")+".")
	}
	if len(g.Write) > 0 {
		sentences = append(sentences, "Can also change "+strings.Join(g.Write, ", ")+".")
	}
	return sentences
}

func (l Level) explain(area string) string {
	switch l {
	case All:
		return "Can read and change " + area + "."
	case Read:
		return "Can read " + area + ", but not change it."
	case Tools:
		return "Sees only the toolchains in " + area + "."
	default:
		return "Cannot see " + area + "."
	}
}

func (g Grant) explainNetwork() string {
	switch {
	case g.Online == All:
		return "Can reach any host on the network."
	case len(g.Hosts) > 0:
		return "On the network, can reach only " + strings.Join(g.Hosts, ", ") + "."
	default:
		return "Has no network, except for an agent's own model."
	}
}
