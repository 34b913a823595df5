package paths

import "al.essio.dev/pkg/shellescape"

// ShellWords is replaced by shellescape.QuoteCommand.
//
//go:fix inline
func ShellWords(words ...string) string { return shellescape.QuoteCommand(words) }
