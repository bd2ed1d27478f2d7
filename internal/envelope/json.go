package envelope

import (
	"encoding/json"
	"fmt"

	"firn/internal/vfs"
)

// WrapJSON returns value as JSON in an envelope. A value that JSON cannot hold is a bug.
func (f Format) WrapJSON(value any) []byte {
	payload, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return f.Wrap(payload)
}

// UnwrapJSON reads what WrapJSON returned.
func (f Format) UnwrapJSON(data []byte, value any) error {
	payload, err := f.Unwrap(data)
	if err != nil {
		return err
	}
	return json.Unmarshal(payload, value)
}

// WriteJSON durably replaces a file with value, as JSON in an envelope.
func (f Format) WriteJSON(fsys vfs.FS, path string, value any) error {
	return vfs.WriteFile(fsys, path, f.WrapJSON(value))
}

// ReadJSON reads what WriteJSON wrote.
func (f Format) ReadJSON(fsys vfs.FS, path string, value any) error {
	data, err := vfs.ReadFile(fsys, path)
	if err != nil {
		return err
	}
	if err := f.UnwrapJSON(data, value); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
