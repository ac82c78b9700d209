// Package flagerr marks an error as being about a flag. If a configuration file set that flag, the command can then name
// the line. The mark does not change the error's text.
package flagerr

import "fmt"

// Error is a mistake in what a flag was given.
type Error struct {
	Flag  string // its long name, without dashes
	Value string // which of its values is wrong, for a flag that can have several
	Err   error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Errorf is fmt.Errorf for an error about a flag.
func Errorf(flag, format string, args ...any) error {
	return &Error{Flag: flag, Err: fmt.Errorf(format, args...)}
}

// ValueErrorf is Errorf for one value of a flag that can have several.
func ValueErrorf(flag, value, format string, args ...any) error {
	return Wrap(flag, value, fmt.Errorf(format, args...))
}

// Wrap marks err as being about one value of a flag. It returns nil if err is nil.
func Wrap(flag, value string, err error) error {
	if err == nil {
		return nil
	}
	return &Error{Flag: flag, Value: value, Err: err}
}
