// Command hmz-runner-python is a runner.
package main

func main() {}
