// Package platforms tests the builds for other systems and processors on Linux: that for Windows under Wine, and that for
// arm64 under qemu.
package platforms
