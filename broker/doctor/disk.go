package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"

	"firn/internal/config"
	"firn/internal/vfs"
)

const (
	syncs, syncBytes = 100, 16 << 10
	// slowSync is well above a local SSD, and about what a network volume or a spinning disk takes.
	slowSync = 5 * time.Millisecond
)

func (e exam) disk(ctx context.Context) {
	// A folder that is yet to be made will be on the disk of the nearest one above it.
	dir := e.cfg.LogDir
	for _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist); _, err = os.Stat(dir) {
		dir = filepath.Dir(dir)
	}
	e.check("disk space", func() (string, error) {
		space, err := vfs.OS{}.Space(dir)
		detail := fmt.Sprintf("%s free of %s", humanize.IBytes(uint64(space.Free)), humanize.IBytes(uint64(space.Total)))
		switch reserve, segment := e.cfg.Reserve(space.Total), e.cfg.Topic(config.Dynamic{}, nil, 1).SegmentBytes; {
		case err == nil && space.Free <= reserve:
			err = fmt.Errorf("%s, and producers are refused below %s; make room, or move log.dirs", detail, humanize.IBytes(uint64(reserve)))
		case err == nil && space.Free < reserve+4*segment:
			err = concernf("%s, which holds few segments of %s, so they will be sealed early", detail, humanize.IBytes(uint64(segment)))
		}
		return detail, err
	})
	e.check("disk sync", func() (string, error) {
		file, err := os.CreateTemp(dir, ".firn-doctor-")
		if err != nil {
			return "", fmt.Errorf("%w; let this user write there, or move log.dirs", err)
		}
		defer os.Remove(file.Name())
		defer file.Close()
		took, err := timed(ctx, syncs, func() error {
			_, err := file.Write(make([]byte, syncBytes))
			return cmp.Or(err, file.Sync())
		})
		if err != nil {
			return "", err
		} else if took[syncs/2] > slowSync {
			return "", concernf("%s; every acknowledgement waits for one, so use a local SSD", spread(took))
		}
		return spread(took), nil
	})
}
