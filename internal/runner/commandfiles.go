package runner

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"poolwright.dev/poolwright/internal/rollout"
)

const (
	commandsFolder = "commands"
	// hostFile holds a random word. It lies among a rollout's command files, and so is lost if they are.
	hostFile = "host"
)

// commandFiles is what this machine remembers of one command.
type commandFiles struct{ log, started, status string }

// folderOf names the folder of a rollout's commands.
func folderOf(record *Record) string {
	return record.Began.UTC().Format("20060102-150405.000") + "-" + record.ID
}

// keyOf names one step of a member's present try.
func keyOf(record *Record, m *rollout.Member, step string) string {
	return fmt.Sprintf("%s/%s-%d-%s", folderOf(record), m.Name, m.Try, step)
}

func filesOf(key string) (commandFiles, error) {
	// A file's name may have 255 bytes, and a node's alone 253.
	const longest = 240
	folder, step, _ := strings.Cut(key, "/")
	if step = url.PathEscape(step); len(step) > longest {
		step = step[:longest/2] + "-" + idOf(step)
	}
	base, err := localPath(commandsFolder, folder, step)
	return commandFiles{base + ".log", base + ".started", base + ".status"}, err
}

func (f commandFiles) outcome() (status int, known bool) {
	text, err := os.ReadFile(f.status)
	if err != nil {
		return 0, false
	}
	status, err = strconv.Atoi(strings.TrimSpace(string(text)))
	return status, err == nil
}

// begun reports whether the command may have begun here.
func (f commandFiles) begun() bool {
	_, err := os.Stat(f.started)
	return !errors.Is(err, fs.ErrNotExist)
}

// signer returns the process group that has signed a node's lock, if it did so for this very command.
func (f commandFiles) signer(lock string) (group int, signed bool) {
	signature, _ := os.ReadFile(lock)
	leader, status, _ := strings.Cut(strings.TrimSuffix(string(signature), "\n"), " ")
	group, err := strconv.Atoi(leader)
	return group, err == nil && group > 1 && status == f.status
}

// running reports whether the command still holds its node's lock.
func (f commandFiles) running() bool {
	folder, _ := localPath("locks")
	entries, _ := os.ReadDir(folder)
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		name := filepath.Join(folder, entry.Name())
		if _, signed := f.signer(name); !signed {
			return false
		}
		file, err := os.Open(name)
		if err != nil {
			return false
		}
		defer file.Close()
		return tryLock(file) != nil
	})
}

// claimCommands prepares this machine to remember a rollout's commands, and returns its hostOf.
func claimCommands(record *Record) (string, error) {
	all, err := localFolder(commandsFolder)
	if err != nil {
		return "", err
	}
	forgetOld(all)
	if host := hostOf(record); host != "" {
		return host, nil
	}
	folder, err := localFolder(commandsFolder, folderOf(record))
	if err == nil {
		err = os.WriteFile(filepath.Join(folder, hostFile), []byte(rand.Text()), 0o600)
	}
	return hostOf(record), err
}

// hostOf names this machine's memory of a rollout's commands; it is "" if there is none. The name
// changes whenever a command may have begun without leaving a trace here: a folder can be shared
// between machines or copied, and a crash loses what was not yet on the disk.
func hostOf(record *Record) string {
	name, _ := localPath(commandsFolder, folderOf(record), hostFile)
	word, err := os.ReadFile(name)
	if err != nil {
		return ""
	}
	machine, _ := os.Hostname()
	return idOf(fmt.Sprintf("%s %s %s", word, machine, bootID()))
}
