// Package flow only forwards its old names to packages decl, effect and interp.
package flow

import (
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/interp"
)

// Role has moved.
//
//go:fix inline
type Role = decl.Role

// EnvRole has moved.
//
//go:fix inline
type EnvRole = decl.EnvRole

// Needs has moved.
//
//go:fix inline
type Needs = decl.Needs

// Param has moved.
//
//go:fix inline
type Param = decl.Param

// Sidecar has moved.
//
//go:fix inline
type Sidecar = decl.Sidecar

// Trusted has moved.
//
//go:fix inline
type Trusted = decl.Trusted

// Flow has moved.
//
//go:fix inline
type Flow = interp.Flow

// Error has moved.
//
//go:fix inline
type Error = interp.Error

// Input has moved.
//
//go:fix inline
type Input = interp.Input

// Agent has moved.
//
//go:fix inline
type Agent = interp.AgentInfo

// Use has moved.
//
//go:fix inline
type Use = effect.ParamRead

// Recall has moved.
//
//go:fix inline
type Recall = effect.Recall

// TypePrivate has moved.
//
//go:fix inline
const TypePrivate = decl.TypePrivate
