// Package watch tells whether any of some folders and files may have changed. It never says which,
// and in any doubt it says that they have.
//
// It has no goroutine and no delay. The kernel queues an event before the call that made the change
// returns, so a look at the queue is a barrier: it covers every change that was complete by then.
// That is why this is not a library that sends events on a channel.
package watch
