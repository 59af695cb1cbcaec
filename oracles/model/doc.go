// Package model has exact models of the scheduler and the ordering buffer: the
// contracts of package targets, written to be read rather than to be fast. They
// share no logic with the reference implementations.
package model
