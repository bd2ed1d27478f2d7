//go:build !linux

package vfs

func (f *osFile) Sync() error { return syncError(f.File.Sync()) }

func (f *osFile) WriteBack() {}
func (f *osFile) Evict()     {}
