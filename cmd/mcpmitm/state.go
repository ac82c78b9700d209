package main

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// stateDir returns the user's folder for recordings, sockets and certificates, without making it.
func stateDir() (string, error) {
	if dir := os.Getenv("MCPMITM_DIR"); dir != "" {
		return filepath.Abs(dir)
	}
	if base := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(base) && runtime.GOOS != "windows" {
		return filepath.Join(base, "mcpmitm"), nil
	}
	return bareStateDir()
}

// searchedStateDirs returns the folders in which to look for proxies and recordings, the user's own first. A client that holds
// back XDG_STATE_HOME makes its proxies use the second. MCPMITM_DIR asks for a folder apart, so with it there is only one.
func searchedStateDirs() ([]string, error) {
	own, err := stateDir()
	if err != nil {
		return nil, err
	}
	dirs := []string{own}
	bare, _ := bareStateDir() // without a home folder there is none
	if bareInfo, err := os.Stat(bare); err == nil && os.Getenv("MCPMITM_DIR") == "" {
		if ownInfo, _ := os.Stat(own); !os.SameFile(ownInfo, bareInfo) {
			dirs = append(dirs, bare)
		}
	}
	return dirs, nil
}

// bareStateDir is stateDir for a program that has only the few variables that every client passes on.
func bareStateDir() (string, error) {
	if base := os.Getenv("LocalAppData"); filepath.IsAbs(base) && runtime.GOOS == "windows" {
		return filepath.Join(base, "mcpmitm"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", errors.New("there is no home folder to keep state in; set MCPMITM_DIR")
	}
	if runtime.GOOS == "darwin" {
		return filepath.Join(home, "Library", "Application Support", "mcpmitm"), nil
	}
	return filepath.Join(home, ".local", "state", "mcpmitm"), nil
}

// stateDirOfRun is stateDir for what a client may have started. If MCPMITM_DIR has come through, it is newer than the entry.
func (a *app) stateDirOfRun() (string, error) {
	if a.pinnedDir != "" && os.Getenv("MCPMITM_DIR") == "" {
		return filepath.Abs(a.pinnedDir)
	}
	return stateDir()
}
