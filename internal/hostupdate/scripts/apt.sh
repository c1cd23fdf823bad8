# The package operations, for Debian and Ubuntu. $kept holds the patterns of the packages that an upgrade leaves alone.
export LC_ALL=C DEBIAN_FRONTEND=noninteractive APT_LISTCHANGES_FRONTEND=none UCF_FORCE_CONFFOLD=1 NEEDRESTART_SUSPEND=1
set -f

# apt waits only for dpkg's lock, and its daily timers hold the others.
apt_get() {
	tries=0
	until errors=$(apt-get -q -y -o DPkg::Lock::Timeout=600 -o APT::Update::Error-Mode=any \
		-o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold "$@" 2>&1 >>"${POOLWRIGHT_LOG:-/dev/null}"); do
		tries=$((tries + 1))
		case $tries:$errors in
		[0-9]:*'Could not get lock'* | [0-9][0-9]:*'Could not get lock'*) sleep 5 ;;
		*) printf '%s\n' "$errors" >&2 && return 1 ;;
		esac
	done
}

# Asking for the installed version keeps a package without changing its hold.
as_installed() { dpkg-query -W -f '${db:Status-Status} ${Package}=${Version}\n' "$@" 2>/dev/null | sed -n 's/^installed //p'; }

installed() { [ -n "$(as_installed "$1")" ]; }
interrupted() { [ -n "$(dpkg --audit)" ]; }
refresh() { apt_get update; }

pending() {
	plan=$(apt-get -s upgrade --with-new-pkgs $(as_installed $kept)) || interrupted || return
	case $plan in
	*'
Inst '* | *'
Conf '*) echo yes ;;
	*) if interrupted; then echo yes; else echo no; fi ;;
	esac
}

download() { interrupted || apt_get -d upgrade --with-new-pkgs $(as_installed $kept); }

upgrade() {
	if interrupted; then
		dpkg --force-confdef --force-confold --configure -a
		apt_get install --fix-broken --no-remove || return
	fi
	apt_get upgrade --with-new-pkgs $(as_installed $kept)
}

at_version() {
	for name; do echo "$name=$version-*"; done
}

# Held packages stay out of an unattended upgrade while the repository is ahead of the node.
hold() { apt-mark hold "$@"; }
download_version() { apt_get -d install --allow-change-held-packages --no-remove $(at_version "$@"); }
install_version() { apt_get install --allow-change-held-packages --no-remove $(at_version "$@") && hold "$@"; }
repositories='/etc/apt/sources.list /etc/apt/sources.list.d'
