package remoteshell

import "context"

// Tie is [Start].
//
//go:fix inline
func Tie(ctx context.Context, config Config) (*Server, error) { return Start(ctx, config) }
