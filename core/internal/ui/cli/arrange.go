package cli

import (
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/config/suggest"
)

// An invocation is a command line that [arrange] has put in order.
type invocation struct {
	command *cli.Command
	name    string   // as in "hmz epic show"
	args    []string // for urfave/cli
	misuse  error    // the first fault
}

// arrange puts a command line into the form that urfave/cli reads as meant:
// commands, options by their long names, "--", the rest. Left to itself the
// library stops at the first word that is no option, and refuses -a beside
// --agents. Faulty options are left out, and the first is reported.
func arrange(root *cli.Command, words []string) invocation {
	s := sorter{command: root, path: []string{root.Name}, words: words}
	for len(s.words) > 0 {
		switch word := s.next(); {
		case word == "--":
			s.operands, s.words = append(s.operands, s.words...), nil
		case word == "-h", word == "--help", word == "help" && len(s.command.Subcommands) > 0:
			s.help = true
		case isOption(word):
			s.option(word)
		case s.command.Args && (len(s.options) > 0 || s.command.Command(word) == nil): // a program, and its own options
			s.operands = append([]string{word}, s.words...)
			s.words = nil
		case len(s.command.Subcommands) > 0:
			s.descend(word)
		default:
			s.operands = append(s.operands, word)
		}
	}
	call := invocation{command: s.command, name: strings.Join(s.path, " "), misuse: s.misuse}
	if s.help && !s.lost {
		call.args = slices.Concat(s.path, []string{"--help"})
	} else {
		call.args = slices.Concat(s.path, s.options, []string{"--"}, s.operands)
	}
	return call
}

// A sorter holds the state of [arrange].
type sorter struct {
	words                   []string // yet to be read
	command                 *cli.Command
	path, options, operands []string
	help                    bool
	lost                    bool // a command was unknown
	misuse                  error
}

func (s *sorter) next() string {
	word := s.words[0]
	s.words = s.words[1:]
	return word
}

func (s *sorter) fault(format string, args ...any) {
	if s.misuse == nil {
		s.misuse = misused(format, args...)
	}
}

// isOption tells an option from "-" and from a task such as "- fix this".
func isOption(word string) bool {
	name, _, _ := strings.Cut(word, "=")
	return len(name) > 1 && name[0] == '-' && !strings.ContainsAny(name, " \t\r\n")
}

func (s *sorter) descend(name string) {
	if len(s.options) > 0 {
		s.fault("unexpected argument %q", name)
	}
	command := s.command.Command(name)
	if command == nil {
		var known []string
		for _, command := range s.command.VisibleCommands() {
			known = append(known, command.Name)
		}
		s.fault("unknown command %q; %s", name, suggest.Hint(name, known))
		s.lost, s.words = true, nil
		return
	}
	s.command = command
	s.path = append(s.path, command.Name)
	s.options = nil
}

func (s *sorter) option(word string) {
	typed, value, joined := strings.Cut(word, "=")
	flag, known := s.lookup(typed)
	if flag == nil {
		s.fault("unknown option %s; %s", typed, suggest.Hint(typed, known))
		return
	}
	if _, isToggle := flag.(*cli.BoolFlag); isToggle {
		if !joined {
			value = "true"
		} else if _, err := strconv.ParseBool(value); err != nil {
			s.fault("%s takes no value", typed)
			return
		}
	} else if _, isOptional := flag.(optionalFlag); !joined && !isOptional {
		if len(s.words) == 0 || isOption(s.words[0]) && !isNumber(s.words[0]) {
			s.fault("%s needs a value", typed)
			return
		}
		value = s.next()
	}
	s.options = append(s.options, "--"+flag.Names()[0]+"="+value)
}

func isNumber(word string) bool {
	_, err := strconv.ParseFloat(word, 64)
	return err == nil
}

// lookup finds the command's flag that is spelled so, or else lists them all.
func (s *sorter) lookup(typed string) (flag cli.Flag, known []string) {
	for _, flag := range s.command.Flags {
		for _, name := range flag.Names() {
			if len(name) == 1 && typed == "-"+name || len(name) > 1 && typed == "--"+name {
				return flag, nil
			}
		}
		known = append(known, "--"+flag.Names()[0])
	}
	return nil, append(known, "--help")
}
