// Package faults holds the tests in which an agent fails, in each way that
// agents are known to and on each protocol where it can. It has no other code.
package faults
