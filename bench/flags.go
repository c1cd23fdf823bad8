package main

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

func parse(flags *flag.FlagSet, args []string) error {
	if err := flags.Parse(args); err != nil || flags.NArg() == 0 {
		return err
	}
	return fmt.Errorf("%q is not a flag; join the items of a list with commas", flags.Arg(0))
}

// listFlag defines a flag that replaces a list with its own comma-separated items.
func listFlag[T any](flags *flag.FlagSet, name, usage string, list []T, item func(string) (T, error)) *[]T {
	flags.Func(name, usage, func(text string) error {
		list = nil
		for word := range strings.SplitSeq(text, ",") {
			value, err := item(word)
			if err != nil {
				return err
			}
			list = append(list, value)
		}
		return nil
	})
	return &list
}

func seedsFlag(flags *flag.FlagSet, last uint64) *[]uint64 {
	var seeds []uint64
	for seed := range last {
		seeds = append(seeds, seed+1)
	}
	return listFlag(flags, "seeds", fmt.Sprintf("a `list` of seeds, such as 1,3 (default 1 to %d)", last), seeds,
		func(word string) (uint64, error) { return strconv.ParseUint(word, 10, 64) })
}

// choiceFlag defines a flag that picks options by name. By default it picks them all.
func choiceFlag[T any](flags *flag.FlagSet, name string, options []T, nameOf func(T) string) *[]T {
	names := make([]string, len(options))
	for i, option := range options {
		names[i] = nameOf(option)
	}
	all := strings.Join(names, ",")
	return listFlag(flags, name, "a `list` out of "+all+" (default all)", options, func(word string) (none T, _ error) {
		if i := slices.Index(names, word); i >= 0 {
			return options[i], nil
		}
		return none, fmt.Errorf("%q is not one of %s", word, all)
	})
}
