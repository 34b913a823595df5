// Package fdlink passes messages, each with some open descriptors, between two of
// hmz's processes. The two take turns to speak. It does without package net, whose
// start-up every fenced process would wait for.
package fdlink
