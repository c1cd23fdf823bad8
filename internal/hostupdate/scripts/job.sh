# Reports on a job, after starting it if asked to and if it has never begun. Safe to send twice.
# Arguments: the job's folder, the host's lock, how many seconds to wait, the length of the script on
# stdin (0 to start nothing), and then variables for the script.
job=$1 lock=$2 patience=$3 length=$4
shift 4

idle() { flock -n "$job/lock" true; }

# The job must outlive this connection, and the pod and the container runtime behind it.
detach() {
	# Under cgroup v1, a scope leaves a process in the hierarchies by which the runtime finds and kills it.
	if [ -n "$POOLWRIGHT_IN_POD" ] && [ ! -e /sys/fs/cgroup/cgroup.procs ]; then
		for group in /sys/fs/cgroup/*/cgroup.procs; do echo 0 >"$group"; done
	elif [ -n "$POOLWRIGHT_IN_POD" ] && [ ! -d /run/systemd/system ]; then
		echo 0 >/sys/fs/cgroup/cgroup.procs
	fi
	if [ -d /run/systemd/system ]; then exec setsid systemd-run --scope --quiet "$@"; fi
	exec setsid "$@"
}

if [ "$length" != 0 ]; then mkdir -p -m 700 "${lock%/*}" "$job" || exit; fi

# A job never queues on the host, where it might begin long after its node was given back.
if [ ! -e "$job/began" ] && [ -e "$lock" ] && ! flock -w "$patience" "$lock" true; then
	fact busy echo yes
elif [ "$length" != 0 ] && [ ! -e "$job/began" ] && idle; then
	find "${job%/*}" -mindepth 1 -maxdepth 1 -mtime +30 -exec rm -rf {} +
	cat >"$job/script"
	if [ "$(wc -c <"$job/script")" -ne "$length" ]; then
		echo "the script did not arrive whole in $job" >&2
		exit 1
	fi
	cat >"$job/run" <<-'END'
		job=$1
		[ ! -e "$job/began" ] || exit 0
		cat /proc/sys/kernel/random/boot_id >"$job/boot" && mv "$job/boot" "$job/began" && sync "$job/began" "$job" || exit
		# A shutdown then leaves a status, and a crash none.
		trap : TERM
		read -r first <"$job/script"
		case $first in '#!'*) interpreter=${first#??} ;; *) interpreter=sh ;; esac
		POOLWRIGHT_LOG=$job/log $interpreter "$job/script" >>"$job/log" 2>&1
		echo $? >"$job/ended" && mv "$job/ended" "$job/status"
		rm -f "$job/script"
		sync "$job/status" "$job"
	END
	export "$@"
	detach flock -o "$job/lock" flock -o "$lock" sh "$job/run" "$job" </dev/null >"$job/launch" 2>&1 &
	tries=0
	while [ ! -e "$job/began" ] && sleep 0.02 && [ ! -e "$job/began" ] && idle; do
		tries=$((tries + 1))
		if [ $tries -gt 1000 ]; then
			cat "$job/launch" >&2
			exit 1
		fi
	done
fi

if [ -e "$job/lock" ] && ! flock -w "$patience" "$job/lock" true; then
	fact running echo yes
elif [ -e "$job/began" ]; then
	rm -f "$job/script"
fi
fact boot cat /proc/sys/kernel/random/boot_id
fact began cat "$job/began"
fact status cat "$job/status"
fact log tail -c 2000 "$job/log"
true
