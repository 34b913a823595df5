// Package hmztest is the folder for what only hmz's own tests and benchmarks use.
// It lies in this module because all of hmz's other modules already depend on it.
// Nothing under it is a part of the SDK: it may change in any release, it is not
// in hmz's binary, and `hmz plugin new` does not give it to an adapter.
package hmztest
