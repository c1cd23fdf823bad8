//go:build !linux

package main

import (
	"context"
	"errors"
)

func raceJoins(context.Context, []string) error { return errors.New("real hosts need Linux") }

func raceUpgrades(ctx context.Context, args []string) error { return raceJoins(ctx, args) }
