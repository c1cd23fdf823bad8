//go:build !unix

package inventory

import "io/fs"

// restoreOwner has nothing to do where the file is written in place.
func restoreOwner(string, fs.FileInfo) {}
