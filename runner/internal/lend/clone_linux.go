package lend

import "os"

// clone has nothing to add on Linux: copying between files uses
// copy_file_range, which makes a reflink where the file system can.
func clone(*os.File, string) bool { return false }
