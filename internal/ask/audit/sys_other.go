//go:build !unix

package audit

import (
	"errors"
	"os"
)

func openFile(string, int) (*os.File, int64, error) { return nil, 0, errors.ErrUnsupported }

func tryLock(*os.File) (bool, error) { return false, errors.ErrUnsupported }

func release(file *os.File) { file.Close() }
