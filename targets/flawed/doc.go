// Package flawed holds implementations with one known mistake each. They test
// the testers: every one must be caught by a suite that does not know which it
// was given. Do not use them for anything else.
package flawed
