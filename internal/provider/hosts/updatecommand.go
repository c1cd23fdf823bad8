package hosts

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"poolwright.dev/poolwright/internal/provider/hosts/remote"
	"poolwright.dev/poolwright/internal/runner"
)

// The mark "updated" holds the request's key, and "updated-in" the boot that it ended in. "updating" holds
// both for a command that has begun. By them neither the command nor the reboot is repeated, however
// often the scripts are sent.
const (
	updateScript = `if [ "$(cat "$state/updated" 2>/dev/null)" = "$1" ]; then exit 0; fi
boot=$(cat /proc/sys/kernel/random/boot_id)
case "$(cat "$state/updating" 2>/dev/null)" in
"$1 $boot") echo ` + wasKilled + `; exit 0 ;;
"$1 "*) echo ` + wasRebooted + `; exit 0 ;;
esac
echo "$1 $boot" >"$state/updating"
sync "$state/updating" "$state"
export POOLWRIGHT_NODE="$3"
(logged sh -c "$2") || { code=$?; if [ $code = 143 ]; then echo ` + wasKilled + `; exit 0; fi; rm -f "$state/updating"; exit $code; }
echo "$boot" >"$state/updated-in"
echo "$1" >"$state/updated"`
	rebootScript = `if [ "$(cat "$state/updated-in")" = "$(cat /proc/sys/kernel/random/boot_id)" ]; then sync "$state/updated" "$state/updated-in"; systemctl reboot; fi`

	// What updateScript prints of a command that was cut off.
	wasKilled   = "killed"
	wasRebooted = "rebooted"
	// shutdownPatience is how long a host that kills its processes may take to go down.
	shutdownPatience = 2 * time.Minute
)

// update runs the command and reboots, each once mayGoDown allows it.
func (u *updater) update(ctx context.Context, conn *remote.Conn, request runner.NodeUpdate, mayGoDown func() error) error {
	if err := mayGoDown(); err != nil {
		return err
	}
	if err := u.runCommand(ctx, conn, request); err != nil {
		return fmt.Errorf("updateCommand: %w; %s/log on the host has the rest", err, stateFolder)
	}
	if !u.specs[request.Member.Group].Reboot {
		return nil
	}
	if err := mayGoDown(); err != nil {
		return err
	}
	// A reboot may well take the connection or the shell with it. The new boot id is the proof.
	_, err := conn.Run(ctx, exclusively(remote.Script{Text: rebootScript}))
	if exit, ran := errors.AsType[*remote.ExitError](err); err == nil || errors.Is(err, remote.ErrLost) || ran && exit.Code > 128 {
		return nil
	}
	return fmt.Errorf("the reboot: %w", err)
}

// runCommand allows for a command that ends by rebooting its host, unless the pool says how it ends.
func (u *updater) runCommand(ctx context.Context, conn *remote.Conn, request runner.NodeUpdate) error {
	spec := u.specs[request.Member.Group]
	script := exclusively(remote.Script{Text: updateScript, Args: []string{request.Key, spec.UpdateCommand, request.Node}})
	mayReboot := !spec.Reboot && spec.Expect == ""
	var lost, killed time.Time
	// The command may take as long as the rollout allows, so the limits count from its end.
	return await(ctx, forever, noting(request), func() (string, error) {
		output, err := conn.Run(ctx, script)
		switch end := strings.TrimSpace(output); {
		case errors.Is(err, remote.ErrLost) && within(&lost, rebootPatience):
			return "the host to answer again", nil
		case err != nil || end == "":
			return "", err
		case mayReboot && end == wasRebooted:
			request.Note(request.Node + " rebooted before its command had returned")
			return "", nil
		case mayReboot && within(&killed, shutdownPatience):
			return "the host to reboot, as its command was killed", nil
		default:
			return "", fmt.Errorf("it was cut off, as the host %s", map[string]string{wasKilled: "killed it", wasRebooted: "rebooted"}[end])
		}
	})
}

// within reports whether a limit has yet to pass since it was first asked.
func within(since *time.Time, limit time.Duration) bool {
	if since.IsZero() {
		*since = time.Now()
	}
	return time.Since(*since) < limit
}
