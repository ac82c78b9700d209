package testkit

import "flag"

// SeedProperties has rapid try the same cases in every run, and leave no file behind. Call it from TestMain, before the flags
// are parsed, so that the command line can choose another seed.
func SeedProperties() {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}
