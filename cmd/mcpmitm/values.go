package main

import (
	"strconv"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/human"
)

// duration is a flag that also takes a bare number of seconds.
type duration time.Duration

// durationFlag sets *d to its default and returns it as a flag's value.
func durationFlag(d *time.Duration, initial time.Duration) *duration {
	*d = initial
	return (*duration)(d)
}

// String gives zero without a unit, so that help does not show it as a default.
func (d *duration) String() string {
	if *d == 0 {
		return "0"
	}
	return time.Duration(*d).String()
}

func (d *duration) Type() string { return "duration" }
func (d *duration) Set(s string) error {
	parsed, err := human.ParseDuration(s)
	*d = duration(parsed)
	return err
}

// size is a flag that takes a number of bytes, such as 64MiB.
type size int64

func (s *size) String() string {
	if *s > 0 && *s%(1<<20) == 0 {
		return strconv.FormatInt(int64(*s>>20), 10) + "MiB"
	}
	return strconv.FormatInt(int64(*s), 10)
}
func (s *size) Type() string { return "size" }
func (s *size) Set(text string) error {
	parsed, err := human.ParseSize(text)
	*s = size(parsed)
	return err
}
