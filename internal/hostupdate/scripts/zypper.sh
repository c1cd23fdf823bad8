# The package operations, for SUSE. $kept holds the patterns of the packages that an upgrade leaves alone.
export LC_ALL=C ZYPP_LOCK_TIMEOUT=600
set -f

run_zypper() {
	zypper --non-interactive "$@"
	code=$?
	# 102 asks for a reboot, and 103 for another run, after zypper has updated itself.
	case $code in 102 | 103) return 0 ;; esac
	return $code
}

# zypper has no way to leave a package out but a lock, which a crash would leave behind.
outdated() {
	listed=$(run_zypper --no-refresh --quiet list-updates) || return
	for name in $(printf '%s\n' "$listed" | awk -F ' *[|] *' '$1 == "v" { print $(NF - 3) }'); do
		for pattern in $kept; do
			case $name in $pattern) continue 2 ;; esac
		done
		echo "$name"
	done
}

installed() { rpm -q "$1" >/dev/null; }
refresh() { run_zypper --quiet refresh >/dev/null; }

pending() {
	names=$(outdated) || return
	if [ -n "$names" ]; then echo yes; else echo no; fi
}

update() {
	names=$(outdated) || return
	[ -z "$names" ] || run_zypper --no-refresh update "$@" $names
}

download() { update --download-only; }
upgrade() { code=0 && update && { [ $code != 103 ] || update; }; }

at_version() {
	for name; do echo "$name=$version"; done
}

unlocked() {
	options=$1
	shift
	run_zypper removelock "$@" && run_zypper install $options $(at_version "$@")
	result=$?
	hold "$@" && return $result
}

hold() { run_zypper addlock "$@"; }
download_version() { unlocked --download-only "$@"; }
install_version() { unlocked '' "$@"; }
repositories=/etc/zypp/repos.d
