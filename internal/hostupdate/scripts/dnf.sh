# The package operations, for the RHEL family. $kept holds the patterns of the packages that an upgrade leaves alone.
export LC_ALL=C
set -f

# A repository that cannot be read must not pass for one with no updates.
run_dnf() { dnf -y '--setopt=*.skip_if_unavailable=False' "$@"; }

excluded() {
	for name in $kept; do echo "--exclude=$name"; done
}

installed() { rpm -q "$1" >/dev/null; }
refresh() { run_dnf -q --refresh makecache >/dev/null; }

pending() {
	run_dnf -q --cacheonly check-update $(excluded) >/dev/null
	case $? in
	0) echo no ;;
	100) echo yes ;;
	*) return 1 ;;
	esac
}

download() { run_dnf upgrade --downloadonly $(excluded); }
upgrade() { run_dnf upgrade $(excluded); }

at_version() {
	for name; do echo "$name-$version"; done
}

# The repository's own file excludes them.
hold() { :; }
download_version() { run_dnf install --downloadonly '--setopt=disable_excludes=all,*' $(at_version "$@"); }
install_version() { run_dnf install '--setopt=disable_excludes=all,*' $(at_version "$@"); }
repositories=/etc/yum.repos.d
