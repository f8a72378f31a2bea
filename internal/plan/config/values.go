package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
)

func badValue(text, what, fix string) error {
	return hint.Wrap(fmt.Errorf("%q is not %s", text, what), fix)
}

func parseSwitch(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "1", "yes", "on":
		return true, nil
	case "false", "0", "no", "off":
		return false, nil
	}
	return false, badValue(text, "a yes or a no", "write true or false")
}

// minMemory catches a size that was meant in other units.
const minMemory = 1 << 20

// parseSize reads a number of bytes, with K, M, G or T as powers of 1024.
func parseSize(text string) (int64, error) {
	number := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(text), "b"), "i")
	scale := 1.0
	if unit := strings.IndexAny(number, "kmgt"); unit >= 0 && unit == len(number)-1 {
		scale = math.Pow(1024, float64(1+strings.IndexByte("kmgt", number[unit])))
		number = strings.TrimSpace(number[:unit])
	}
	value, err := strconv.ParseFloat(number, 64)
	if value *= scale; err != nil || !(value >= minMemory && value < 1<<62) {
		return 0, badValue(text, "a size of 1M or more", "write it like 512M or 2G")
	}
	return int64(value), nil
}

func parseCores(text string) (float64, error) {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || !(value >= 0.01 && value <= 1<<16) {
		return 0, badValue(text, "a number of cores", "write it like 2 or 0.5")
	}
	return value, nil
}

func parseCount(text string) (int, error) {
	value, err := strconv.ParseInt(text, 10, 32)
	if err != nil || value <= 0 {
		return 0, badValue(text, "a whole number above zero", "write it like 256")
	}
	return int(value), nil
}

// parseDuration takes a bare number for seconds, as timeout(1) does.
func parseDuration(text string) (time.Duration, error) {
	spelled := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if _, err := strconv.ParseFloat(spelled, 64); err == nil {
		spelled += "s"
	}
	value, err := time.ParseDuration(spelled)
	if err != nil || value <= 0 {
		return 0, badValue(text, "a length of time", "write it like 90s, 10m or 1h30m")
	}
	return value, nil
}
