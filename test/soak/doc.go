// Package soak loads the dbtbox binary over HTTP while calls are cancelled, containers are killed
// and the engine goes away. It has only tests, and they fail if no engine is running.
//
// The short form cuts a proxy in front of the usual engine. With -full, which needs root, the test
// restarts a dockerd of its own and also fills a disk. -seed fixes the calls and where the faults
// fall among them; their timing is the machine's.
package soak
