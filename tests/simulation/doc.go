// Package simulation runs the real controller and domain against a fake clock, store and cluster. One
// seed picks the workflows, the crons, the order of every step and every fault, so a failure repeats:
//
//	go test ./tests/simulation -run Simulation -first 1234 -seeds 1 -v
//
// A run has three acts. Users work while faults are injected; the faults stop, and every workflow must
// finish; everything is deleted, and nothing may be left. The design's promises are checked throughout.
package simulation
