// Command hmz-runner-js is a runner.
package main

func main() {}
