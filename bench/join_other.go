//go:build !linux

package main

import (
	"context"
	"errors"
)

func raceJoins(context.Context, []string) error { return errors.New("real hosts need Linux") }
