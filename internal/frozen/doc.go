// Package frozen has the tests that hold what was released at commit c5bf874: commands, flags, names, routes, JSON keys,
// the exported Go API, and the files that it wrote and read.
//
// Its rule: anything may be added, and nothing may be removed or changed. When a test here fails, mend the program. The
// files in testdata are never edited; a later release adds its own beside them. The tests use only the built binary and
// the public packages, so that they do not depend on how the code is laid out.
//
// The lists in testdata/lists have one fact a line. The other files were written or read by the released binary. In the
// corpus case and the wrapped configurations, the absolute paths that it wrote were made relative.
package frozen
