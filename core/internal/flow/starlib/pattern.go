package starlib

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"
	"unicode/utf8"

	"hmz.local/sdk/plugin/failure"
)

// The flags of re, with Python's values.
const (
	ignoreCase = 2
	multiline  = 8
	dotAll     = 16
)

const (
	maxPattern      = 16 << 10
	maxInstructions = 20_000
	maxGroups       = 200 // the matcher keeps them all for each instruction
)

// finalNewline names a group that no flow sees. Python's $ also matches before a newline that ends the text, and
// Go's does not. So $ is made to take that newline in this group, and a match gives it back afterwards.
const finalNewline = "hmz_final_newline"

// An anchoring says where a match must lie.
type anchoring int

const (
	anywhere anchoring = iota
	atStart
	whole
	// afterOne searches a text whose first character is only context for ^ and \b.
	afterOne
)

// A program is a compiled pattern. It is safe for concurrent use.
type program struct {
	forms    [afterOne + 1]func() (*regexp.Regexp, error) // by anchoring; in each, group 1 is the whole match
	names    []string                                     // of the flow's groups, from group 0
	groups   []int                                        // the number in a form of each of those
	newlines []int                                        // the numbers of the groups called finalNewline
	size     int                                          // its number of instructions
}

type programKey struct {
	pattern string
	flags   int
}

// programs holds recent programs. It only saves time: the steps that a call counts do not depend on it.
var programs struct {
	sync.Mutex
	byKey map[programKey]*program
}

func compile(pattern string, flags int) (*program, error) {
	const mostKept = 128
	key := programKey{pattern, flags}
	programs.Lock()
	defer programs.Unlock()
	if p := programs.byKey[key]; p != nil {
		return p, nil
	}
	p, err := newProgram(pattern, flags)
	if err != nil {
		return nil, err
	}
	if programs.byKey == nil || len(programs.byKey) >= mostKept {
		programs.byKey = map[programKey]*program{}
	}
	programs.byKey[key] = p
	return p, nil
}

func newProgram(pattern string, flags int) (*program, error) {
	tree, err := parsePattern(pattern, flags)
	if err != nil {
		return nil, err
	}
	compiled, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return nil, err
	}
	if len(compiled.Inst) > maxInstructions {
		return nil, failure.New(failure.Limit, "the pattern repeats too much; write + or * in place of large counts")
	}
	p := &program{size: len(compiled.Inst)}
	source := "(" + loosenDollars(tree).String() + ")"
	for how, form := range []string{anywhere: source, atStart: `\A` + source, whole: `\A` + source + `\z`, afterOne: `(?s:.)` + source} {
		p.forms[how] = sync.OnceValues(func() (*regexp.Regexp, error) { return regexp.Compile(form) })
	}
	plain, err := p.forms[anywhere]()
	if err != nil {
		return nil, fmt.Errorf("the pattern is too involved: %.100w", err)
	}
	if plain.NumSubexp() > maxGroups {
		return nil, failure.New(failure.Limit, "the pattern has %d groups or more; write (?:...) for those that you do not read", maxGroups)
	}
	for number, name := range plain.SubexpNames() {
		switch {
		case name == finalNewline:
			p.newlines = append(p.newlines, number)
		case number > 0:
			p.names = append(p.names, name)
			p.groups = append(p.groups, number)
		}
	}
	return p, nil
}

func parsePattern(pattern string, flags int) (*syntax.Regexp, error) {
	if len(pattern) > maxPattern {
		return nil, failure.New(failure.Limit, "the pattern is longer than %d KiB; search for its parts one by one", maxPattern>>10)
	}
	if flags&^(ignoreCase|multiline|dotAll) != 0 {
		return nil, fmt.Errorf("flags is %d; join re.I, re.M and re.S with |", flags)
	}
	mode := syntax.Perl
	if flags&ignoreCase != 0 {
		mode |= syntax.FoldCase
	}
	if flags&multiline != 0 {
		mode &^= syntax.OneLine
	}
	if flags&dotAll != 0 {
		mode |= syntax.DotNL
	}
	tree, err := syntax.Parse(strings.NewReplacer(`\\`, `\\`, `\Z`, `\z`).Replace(pattern), mode)
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, fmt.Errorf("bad pattern %.80q: %s", pattern, describe(fault))
	}
	if err == nil && openCount().MatchString(pattern) {
		return nil, fmt.Errorf(`bad pattern %.80q: write {0,n} for {,n}, or \{ for a brace`, pattern)
	}
	return tree, err
}

// openCount finds {,n}, which Python takes for a count and Go for plain text.
var openCount = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^\\]\{,\d+\}`) })

// describe says what is wrong with a pattern, and what to write for a feature of Python's that RE2 lacks.
func describe(fault *syntax.Error) string {
	startsWith := func(prefixes ...string) bool {
		for _, prefix := range prefixes {
			if strings.HasPrefix(fault.Expr, prefix) {
				return true
			}
		}
		return false
	}
	switch {
	case startsWith("(?=", "(?!", "(?<=", "(?<!"):
		return "there is no look-ahead or look-behind; match the context too, and put what you want in a group"
	case fault.Code == syntax.ErrInvalidEscape && strings.ContainsAny(fault.Expr, "123456789"), startsWith("(?P") && fault.Code == syntax.ErrInvalidPerlOp:
		return "there are no backreferences; match two groups, and compare them"
	}
	return fmt.Sprintf("%s: %.40s", fault.Code, fault.Expr)
}

// loosenDollars lets each $ that stands for the end of the text take a final newline.
func loosenDollars(tree *syntax.Regexp) *syntax.Regexp {
	if tree.Op == syntax.OpEndText && tree.Flags&syntax.WasDollar != 0 {
		loose, _ := syntax.Parse(`(?P<`+finalNewline+`>\n)?\z`, syntax.Perl) // it is well formed
		return loose
	}
	for i, sub := range tree.Sub {
		tree.Sub[i] = loosenDollars(sub)
	}
	return tree
}

// A search looks for one program in one text. It counts each character that the matcher reads as work, so that no
// pattern and no text can keep a flow from its limit of steps, or from being stopped.
type search struct {
	call
	program *program
	text    string
	at      int // the next byte that the matcher reads
	unpaid  int // characters read since the last were counted
	err     error
}

// ReadRune implements [io.RuneReader].
func (s *search) ReadRune() (r rune, size int, err error) {
	const batch = 1024
	if s.unpaid >= batch {
		s.pay()
	}
	if s.err != nil || s.at == len(s.text) {
		return 0, 0, io.EOF
	}
	r, size = utf8.DecodeRuneInString(s.text[s.at:])
	s.at += size
	s.unpaid++
	return r, size, nil
}

func (s *search) pay() {
	const instructionsPerStep = 16
	if s.err == nil {
		s.err = s.spend(s.unpaid * (1 + s.program.size/instructionsPerStep))
	}
	s.unpaid = 0
}

// find returns the first match that starts at from or later, or nil.
func (s *search) find(how anchoring, from int) (*match, error) {
	start := from
	if from > 0 {
		_, size := utf8.DecodeLastRuneInString(s.text[:from])
		start -= size
		how = afterOne
	}
	form, err := s.program.forms[how]()
	if err != nil {
		return nil, s.errorf("the pattern is too involved: %.100w", err)
	}
	s.at = start
	s.unpaid = 1
	found := form.FindReaderSubmatchIndex(s)
	s.pay()
	if found == nil || s.err != nil {
		return nil, s.err
	}
	end := len(s.text)
	for _, number := range s.program.newlines {
		if found[2*number] >= 0 {
			end = len(s.text) - 1
		}
	}
	if how == whole && end < len(s.text) {
		return nil, nil
	}
	m := &match{meter: s.meter, text: s.text, names: s.program.names}
	for _, number := range s.program.groups {
		span := [2]int{-1, -1}
		if found[2*number] >= 0 {
			span = [2]int{min(start+found[2*number], end), min(start+found[2*number+1], end)}
		}
		m.spans = append(m.spans, span)
	}
	return m, nil
}

// each calls use for the matches that do not overlap, up to limit of them. A limit of 0 is none.
func (s *search) each(limit int, use func(*match) error) error {
	for from, count := 0, 0; from <= len(s.text) && (limit == 0 || count < limit); count++ {
		m, err := s.find(anywhere, from)
		if m == nil {
			return err
		}
		if err := use(m); err != nil {
			return err
		}
		from = m.spans[0][1]
		if m.spans[0][0] == from { // the next match cannot be this empty one again
			_, size := utf8.DecodeRuneInString(s.text[from:])
			from += max(size, 1)
		}
	}
	return nil
}
